package providers

import (
	"net/http"
	"time"
)

// CallTimeout frees a worker from a host that has stopped answering.
const CallTimeout = time.Minute

// Account is the operator's settings for one host.
type Account struct {
	// URL is the host's root, with any sub-path. Empty means its public service.
	URL   string
	Token string
	// AppID and PrivateKey take the token's place on a host that has apps.
	AppID, PrivateKey string
	// HTTP carries every call. Nil means http.DefaultClient. One with no
	// timeout is given CallTimeout.
	HTTP *http.Client
}
