package gate

import (
	"time"

	"ibeji/internal/api"
)

const (
	// TopicTime is how long the approval of a topic outlasts its last use.
	TopicTime = 10 * time.Minute
	// refusalTime is how long a refusal of one holds off the next prompt.
	refusalTime = time.Minute
)

// topic is what several requests can have in common, so that one answer does for all.
type topic struct {
	who  api.Asker
	name string
}

// topicAnswer is a person's last word on a topic. With no refusal, it is an approval.
type topicAnswer struct {
	refusal error
	until   time.Time
}

func (r Request) topic() topic { return topic{r.Who, r.Action.Topic} }

// sameTopic reports whether an answer to one request answers the other.
func (r Request) sameTopic(other Request) bool {
	return r.Action.Topic != "" && r.topic() == other.topic()
}

// approvedTopic reports whether a person's earlier approval still covers a request.
func (g *Gate) approvedTopic(request Request, now time.Time) bool {
	answer, answered := g.topics[request.topic()]
	if !answered || answer.refusal != nil {
		return false
	}
	for pass := range g.passes {
		if pass.Approved && pass.request.sameTopic(request) {
			return true
		}
	}
	return now.Before(answer.until)
}

// refusedTopic returns the refusal that keeps a program which tries again from raising a flood of prompts.
func (g *Gate) refusedTopic(request Request, now time.Time) error {
	if answer := g.topics[request.topic()]; request.Action.Unattended && now.Before(answer.until) {
		return answer.refusal
	}
	return nil
}

func (g *Gate) answerTopic(request Request, refusal error, now time.Time) {
	lasts := TopicTime
	if refusal != nil {
		lasts = refusalTime
	}
	if request.Action.Topic != "" {
		g.topics[request.topic()] = topicAnswer{refusal, after(now, api.Duration(lasts))}
	}
}
