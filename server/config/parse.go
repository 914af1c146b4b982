package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gopkg.in/yaml.v3"
)

// into makes a parser fill a field.
func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*field, err = parse(text)
		return err
	}
}

func text(s string) (string, error) { return s, nil }

// pem also takes a key on one line with \n written out, as environment files hold it.
func pem(s string) (string, error) {
	if !strings.Contains(s, "-----BEGIN ") {
		return s, errors.New("expected a key in PEM form: for a path, add _FILE to the setting's name")
	}
	return strings.ReplaceAll(s, `\n`, "\n") + "\n", nil
}

func longSecret(s string) (string, error) {
	if len(s) < 16 {
		return s, errors.New("expected at least 16 characters, such as those of `openssl rand -hex 32`")
	}
	return s, nil
}

func number[T int | int64](s string) (T, error) {
	n, err := strconv.ParseInt(strings.NewReplacer("_", "", ",", "").Replace(s), 10, 64)
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("expected a whole number above zero, not %q", s)
	}
	return T(n), nil
}

// upTo keeps a number small enough to multiply by its unit.
func upTo[T int | int64](limit T) func(string) (T, error) {
	return func(s string) (T, error) {
		n, err := number[T](s)
		if n > limit {
			return 0, fmt.Errorf("expected at most %d, not %d", limit, n)
		}
		return n, err
	}
}

func duration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(s, " ", ""))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("expected a time such as 45m or 2h, not %q", s)
	}
	return d, nil
}

func address(s string) (string, error) {
	if !strings.Contains(s, ":") {
		s = ":" + s
	}
	_, port, _ := net.SplitHostPort(s)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("expected an address such as :8080 or 127.0.0.1:8080")
	}
	return s, nil
}

func webURL(s string) (string, error) {
	u, err := url.Parse(s)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return s, errors.New("expected a URL that starts with https:// or http:// and holds no credentials")
	}
	return strings.TrimRight(s, "/"), nil
}

func databaseURL(s string) (string, error) {
	if u, err := url.Parse(s); err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return s, errors.New("expected postgres://user:password@host/database, or nothing for SQLite")
	}
	return s, nil
}

func existingPath(s string) (string, error) {
	if _, err := os.Stat(s); err != nil {
		return s, err
	}
	return filepath.Abs(s)
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		if choice := T(strings.ToLower(s)); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", fmt.Errorf("expected one of %v, not %q", choices, s)
	}
}

// list reads a YAML list, or items with commas or lines between them.
func list[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(s string) (values []T, err error) {
		var items []string
		if yaml.Unmarshal([]byte(s), &items) != nil {
			items = strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == '\n' })
		}
		for _, item := range items {
			if item = strings.TrimSpace(item); item != "" {
				value, problem := parse(item)
				values, err = append(values, value), errors.Join(err, problem)
			}
		}
		return values, err
	}
}

func word(s string) (string, error) {
	if strings.ContainsFunc(s, unicode.IsSpace) {
		return s, fmt.Errorf("expected commas between the items of %q", s)
	}
	return s, nil
}

// structured reads YAML or JSON, and refuses a field that T lacks.
func structured[T any](s string) (value T, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(s))
	decoder.KnownFields(true)
	err = decoder.Decode(&value)
	return value, err
}
