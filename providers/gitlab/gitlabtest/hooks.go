package gitlabtest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/snodo-bot/snodo-bot/providers/providertest/githost"
)

type hook struct {
	id                       int
	url, token, signingToken string
}

func (h *hook) json() object { return object{"id": h.id, "url": h.url} }

func (c call) saveHook() any {
	saved := githost.Find(c.hooks, func(h *hook) bool { return strconv.Itoa(h.id) == c.PathValue("hook") })
	if saved == nil && c.Method == http.MethodPut {
		return notFound()
	}
	if saved == nil {
		saved = &hook{id: c.server.id()}
		c.hooks = append(c.hooks, saved)
	}
	saved.url, saved.token, saved.signingToken = c.in.URL, c.in.Token, c.in.SigningToken
	return saved.json()
}

func (p *Project) send(who *user, name string, payload object) {
	payload["user"], payload["project"] = who, p.json()
	body, _ := json.Marshal(payload) // it holds nothing that cannot be encoded
	for _, h := range p.hooks {
		id, header := fmt.Sprintf("delivery-%d", p.server.id()), http.Header{"Content-Type": {"application/json"}}
		now := strconv.FormatInt(time.Now().Unix(), 10)
		for key, value := range map[string]string{"X-Gitlab-Event": name, "Webhook-Id": id, "Idempotency-Key": id, "Webhook-Timestamp": now} {
			header.Set(key, value)
		}
		if h.token != "" {
			header.Set("X-Gitlab-Token", h.token)
		}
		if key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(h.signingToken, "whsec_")); len(key) > 0 {
			mac := hmac.New(sha256.New, key)
			mac.Write([]byte(id + "." + now + "." + string(body)))
			header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		}
		p.server.Sender.Send(h.url, header, body)
	}
}

func titles(labels []string) []object {
	return each(labels, func(label string) object { return object{"title": label} })
}

// attributes is an item as payloads show it.
func (i *item) attributes() object {
	return object{
		"id": i.id, "iid": i.iid, "title": i.title, "description": i.body, "state": i.state, "author_id": i.author.ID, "url": i.url(),
		"updated_at": i.updated, "confidential": i.confidential, "labels": titles(i.labels), "last_commit": when(i.Change, object{"id": i.head}),
		"source": when(i.Change, i.project.json()),
	}
}

func (i *item) kind() (kind, hookName string) {
	if i.Change {
		return "merge_request", "Merge Request Hook"
	}
	return "issue", "Issue Hook"
}

func (i *item) announce(who *user, action string, changes object, oldHead string) {
	kind, name := i.kind()
	attributes := i.attributes()
	if attributes["action"] = action; oldHead != "" {
		attributes["oldrev"] = oldHead
	}
	i.project.send(who, name, object{"object_kind": kind, "object_attributes": attributes, "labels": titles(i.labels), "changes": changes})
}

func (i *item) announceNote(n *note, action string) {
	kind, _ := i.kind()
	eventType := "note"
	if n.internal || i.confidential {
		eventType = "confidential_note"
	}
	i.project.send(n.author, "Note Hook", object{"object_kind": "note", "event_type": eventType, kind: i.attributes(), "object_attributes": object{
		"id": n.id, "note": n.body, "type": n.json()["type"], "discussion_id": n.discussion, "author_id": n.author.ID, "internal": n.internal,
		"created_at": n.created, "updated_at": n.updated, "action": action, "url": fmt.Sprintf("%s#note_%d", i.url(), n.id),
	}})
}
