package gate

import (
	"time"

	"ibeji/internal/api"
)

// TopicTime is how long the approval of a topic outlasts its last use.
const TopicTime = 10 * time.Minute

// topic is what several requests can have in common, so that one answer does for all.
type topic struct {
	who  api.Asker
	name string
}

func (r Request) topic() topic { return topic{r.Who, r.Action.Topic} }

// sameTopic reports whether an answer to one request answers the other.
func (r Request) sameTopic(other Request) bool {
	return r.Action.Topic != "" && r.topic() == other.topic()
}

// approvedTopic reports whether a person's earlier approval still covers a request.
func (g *Gate) approvedTopic(request Request, now time.Time) bool {
	until, approved := g.topics[request.topic()]
	for pass := range g.passes {
		if approved && pass.Approved && pass.request.sameTopic(request) {
			return true
		}
	}
	return now.Before(until)
}

func (g *Gate) renewTopic(request Request, now time.Time) {
	if request.Action.Topic != "" {
		g.topics[request.topic()] = after(now, api.Duration(TopicTime))
	}
}
