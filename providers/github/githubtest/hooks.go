package githubtest

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

// emit sends an event, if the App is installed and subscribes to it.
func (r *Repo) emit(sender *account, event string, payload object) {
	s := r.server
	url := cmp.Or(r.hookURL, s.app.Hook.URL)
	if url == "" || r.installation == nil || !slices.Contains(s.app.Events, event) {
		return
	}
	body := encode(payload.with(object{
		"repository": r.json(), "sender": s.userJSON(sender), "installation": object{"id": r.installation.id, "node_id": "II_" + text(r.installation.id)},
	}))
	mac := hmac.New(sha256.New, []byte(s.WebhookSecret))
	mac.Write(body)
	s.sender.Send(url, http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"GitHub-Hookshot/0"}, "X-Github-Event": {event},
		"X-Github-Delivery": {rand.Text()}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
	}, body)
}

// changed records and announces an action on an issue or a pull request.
func (r *Repo) changed(who *account, i *issue, action string, more object) {
	i.updated, more["action"] = now(), action
	if i.source == nil {
		r.emit(who, "issues", more.with(object{"issue": r.issueJSON(i)}))
	} else {
		r.emit(who, "pull_request", more.with(object{"number": i.number, "pull_request": r.pullJSON(i)}))
	}
}

func (r *Repo) reviewed(who *account, pull *issue, v *review, action string) {
	r.emit(who, "pull_request_review", object{
		"action": action, "pull_request": r.pullJSON(pull),
		"review": r.reviewJSON(pull, v).with(object{"state": strings.ToLower(v.state), "body": orNull(v.body)}),
	})
}

// logged is a delivery with its place in the log, counted from 1.
type logged struct {
	githost.Delivery
	id int
}

func (c *call) listDeliveries() (any, error) {
	var log []logged
	for i, delivery := range slices.Backward(c.server.sender.Deliveries()) {
		log = append(log, logged{delivery, i + 1})
	}
	return page(c, "cursor", log, logged.json), nil
}

func (c *call) getDelivery() (any, error) {
	log, id := c.server.sender.Deliveries(), int(c.id(0))
	if id < 1 || id > len(log) {
		return nil, notFound()
	}
	return logged{log[id-1], id}.json().with(object{
		"request": object{"headers": nil, "payload": json.RawMessage(log[id-1].Body)}, "response": object{"headers": nil, "payload": nil},
	}), nil
}

func (d logged) json() object {
	var payload struct {
		Action                   *string
		Repository, Installation struct{ ID int64 }
	}
	_ = json.Unmarshal(d.Body, &payload) // It is our own.
	return object{
		"id": d.id, "guid": d.Header.Get("X-Github-Delivery"), "event": d.Header.Get("X-Github-Event"), "action": payload.Action,
		"delivered_at": d.At.UTC().Truncate(time.Second), "redelivery": false, "duration": 0,
		"status_code": d.Status, "status": cmp.Or(http.StatusText(d.Status), "failed to connect to host"),
		"repository_id": payload.Repository.ID, "installation_id": payload.Installation.ID,
	}
}
