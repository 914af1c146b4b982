-- These let a host's runs, and a repository's in some state, be found without reading the rest.

CREATE INDEX runs_by_host ON runs (host, seq);
DROP INDEX runs_by_repo;
CREATE INDEX runs_by_repo ON runs (host, repo, seq, state);
