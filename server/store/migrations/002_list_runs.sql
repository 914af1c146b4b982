-- Listing a host's runs, or a repository's unfinished ones, read all of them.

CREATE INDEX runs_by_host ON runs (host, seq);
CREATE INDEX runs_by_repo_state ON runs (host, repo, state);
