package job

import (
	"context"

	"ibeji/internal/api"
)

// Order is something that a job is told, by one who does not attach.
type Order struct {
	Who       api.Asker `json:"who"`
	Interrupt bool      `json:"interrupt,omitempty"`
	// HandBack frees the seat. With neither that nor Interrupt the job is ended, and Why is set if that is not Who's wish.
	HandBack bool       `json:"hand_back,omitempty"`
	Why      *api.Error `json:"why,omitempty"`
}

// Obey returns once the order has been carried out.
func (j *Job) Obey(ctx context.Context, order Order) (Record, error) {
	record, _ := j.Describe(ctx)
	switch {
	case !record.Running():
		return record, nil
	case isAgent(order.Who) && record.Driver != "" && !isAgent(record.Driver):
		return record, errTaken(record.Driver)
	case order.HandBack:
		j.reseat(func(s seat) seat { return s.handBack(order.Who) })
		return j.Describe(ctx)
	case order.Interrupt:
		j.process.interrupt()
		return record, nil
	case order.Why != nil:
		j.end(order.Why)
	default:
		j.end(errKilled)
	}
	select {
	case <-j.done:
		return j.Describe(ctx)
	case <-ctx.Done():
		return record, context.Cause(ctx)
	}
}

func errTaken(driver api.Asker) *api.Error {
	if driver.Guest() != "" {
		// It may be another guest that is told.
		driver = "a guest"
	}
	return api.Errorf(api.Busy, "%s has control of the job", driver).Hintf("watch it, and wait until control is handed back")
}
