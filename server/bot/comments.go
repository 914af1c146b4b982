package bot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snodo-bot/snodo-bot/engine"
	"github.com/snodo-bot/snodo-bot/engine/report"
	"github.com/snodo-bot/snodo-bot/providers"
)

// key is a short name for a thing that must happen once.
func key(parts ...any) string { return engine.Key(parts...)[:20] }

// reply answers the event. The format is Markdown, so outside text among the
// arguments must have been through the report package.
func (c call) reply(ctx context.Context, format string, args ...any) error {
	_, err := c.say(ctx, c.Thread, key("reply", c.Key), fmt.Sprintf(format, args...))
	return err
}

// say posts a comment unless the one with this marker is there, and returns the
// id of either. It looks only if it has tried before, since a host may apply a
// write and lose the answer.
func (s *site) say(ctx context.Context, thread providers.Thread, marker, body string) (id string, err error) {
	first, err := s.Store.Once(ctx, key("comment", s.hostName, s.ref.ID, thread, marker))
	if err != nil {
		return "", err
	}
	body = s.Redactor.String(body) + report.Marker(marker)
	if !first {
		comments, err := s.host.ListComments(ctx, thread)
		if err != nil {
			return "", err
		}
		if found := s.marked(comments, marker); found != nil {
			if strings.TrimSpace(found.Body) != strings.TrimSpace(body) {
				err = s.host.EditComment(ctx, thread, found.ID, body)
			}
			return found.ID, err
		}
	}
	comment, err := s.host.PostComment(ctx, thread, body)
	return comment.ID, err
}

// marked finds the bot's own comment. Anyone can copy a marker, and the bot can
// quote one in a code block, so the author and the position both count.
func (s *site) marked(comments []providers.Comment, marker string) *providers.Comment {
	i := slices.IndexFunc(comments, func(comment providers.Comment) bool {
		return comment.Author.Is(s.self.User) && report.MarkerOf(comment.Body) == marker
	})
	if i < 0 {
		return nil
	}
	return &comments[i]
}

// show puts the body in a run's own comment.
func (s *site) show(ctx context.Context, r *run, body string) (err error) {
	if r.Thread.ID == "" {
		return nil
	}
	if r.CommentID != "" {
		err = s.host.EditComment(ctx, r.Thread, r.CommentID, s.Redactor.String(body)+report.Marker(r.Marker))
		if !providers.Is(err, providers.NotFound) {
			return err
		}
	}
	r.CommentID, err = s.say(ctx, r.Thread, r.Marker, body)
	return err
}

// pageOf is the address of a run on the dashboard, if the server has one.
func (s *site) pageOf(r *run) string {
	if s.live.Config.PublicURL == "" {
		return ""
	}
	return strings.TrimSuffix(s.live.Config.PublicURL, "/") + "/runs/" + r.ID
}
