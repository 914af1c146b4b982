package githubtest

// route is one endpoint. In its pattern, # is a number, * a segment, ** the
// rest, and a leading ~ a repository. Needs is a permission or a kind of caller.
type route struct {
	pattern, needs string
	status         int
	handle         func(*call) (any, error)
}

const asApp, asAnyone, withToken = "app", "anyone", "token"

func routes() []route {
	return []route{
		{"GET /app", asApp, 200, (*call).getApp},
		{"GET /app/installations", asApp, 200, (*call).listInstallations},
		{"POST /app/installations/#/access_tokens", asApp, 201, (*call).createToken},
		{"GET /app/hook/deliveries", asApp, 200, (*call).listDeliveries},
		{"GET /app/hook/deliveries/#", asApp, 200, (*call).getDelivery},
		{"POST /app-manifests/*/conversions", asAnyone, 201, (*call).convertManifest},
		{"GET /user", withToken, 200, (*call).getSelf},
		{"GET /users/*", asAnyone, 200, (*call).getUser},
		{"GET /installation/repositories", withToken, 200, (*call).listRepos},
		{"POST /graphql", withToken, 200, (*call).graphql},
		{"GET ~/installation", asApp, 200, (*call).getInstallation},
		{"GET ~", "metadata:read", 200, (*call).getRepo},
		{"GET ~/collaborators/*/permission", "metadata:read", 200, (*call).getPermission},
		{"GET ~/branches/**", "contents:read", 200, (*call).getBranch},
		{"GET ~/contents/**", "contents:read", 200, (*call).getFile},
		{"POST ~/git/commits", "contents:write", 201, (*call).createCommit},
		{"POST ~/labels", "issues:write", 201, (*call).createLabel},
		{"GET ~/issues/#", "issues:read", 200, (*call).getIssue},
		{"POST ~/issues/#/labels", "issues:write", 200, (*call).addLabels},
		{"GET ~/issues/#/comments", "issues:read", 200, (*call).listComments},
		{"POST ~/issues/#/comments", "issues:write", 201, (*call).createComment},
		{"GET ~/issues/comments/#", "issues:read", 200, (*call).getComment},
		{"PATCH ~/issues/comments/#", "issues:write", 200, (*call).editComment},
		{"POST ~/issues/#/reactions", "issues:write", 201, (*call).react},
		{"POST ~/issues/comments/#/reactions", "issues:write", 201, (*call).react},
		{"POST ~/pulls/comments/#/reactions", "pull_requests:write", 201, (*call).react},
		{"GET ~/pulls", "pull_requests:read", 200, (*call).listPulls},
		{"POST ~/pulls", "pull_requests:write", 201, (*call).createPull},
		{"GET ~/pulls/#", "pull_requests:read", 200, (*call).getPull},
		{"PUT ~/pulls/#/merge", "contents:write", 200, (*call).merge},
		{"GET ~/pulls/#/comments", "pull_requests:read", 200, (*call).listInline},
		{"POST ~/pulls/#/comments/#/replies", "pull_requests:write", 201, (*call).createReply},
		{"GET ~/pulls/#/reviews", "pull_requests:read", 200, (*call).listReviews},
		{"POST ~/pulls/#/reviews", "pull_requests:write", 200, (*call).createReview},
		{"GET ~/pulls/#/reviews/#", "pull_requests:read", 200, (*call).getReview},
		{"GET ~/pulls/#/reviews/#/comments", "pull_requests:read", 200, (*call).listInline},
		{"PUT ~/pulls/#/reviews/#/dismissals", "pull_requests:write", 200, (*call).dismissReview},
		{"POST ~/check-runs", "checks:write", 201, (*call).writeCheck},
		{"PATCH ~/check-runs/#", "checks:write", 200, (*call).writeCheck},
		{"GET ~/check-runs/#", "checks:read", 200, (*call).getCheck},
		{"GET ~/commits/*/check-runs", "checks:read", 200, (*call).listChecks},
		{"GET ~/commits/*/status", "statuses:read", 200, (*call).listStatuses},
		{"GET ~/actions/jobs/#/logs", "actions:read", 302, (*call).getLog},
	}
}
