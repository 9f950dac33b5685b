package reload

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// renewalNotice is how long before a certificate expires the warnings begin.
	renewalNotice = 30 * 24 * time.Hour
	// watchInterval is under maxAge, so that no request has to wait for a file.
	watchInterval = time.Second
)

// A Credential is a certificate or a token file that a program uses.
type Credential interface{ Report() Report }

// A Report is the condition of a Credential. It holds no secret.
type Report struct {
	Path    string
	Problem error     // why what is in the files now is not in use
	Expires time.Time // of what is in use; zero for a token
	Renewal string    // what to do before then
	reloads int
}

func (r Report) reloadWarning() string {
	if r.Problem == nil {
		return ""
	}
	return fmt.Sprintf("still using %s as it was before: %v", r.Path, r.Problem)
}

func (r Report) expiryWarning() string {
	left, verb := time.Until(r.Expires), "expires"
	if r.Expires.IsZero() || left >= renewalNotice {
		return ""
	}
	if left < 0 {
		verb = "expired"
	}
	return fmt.Sprintf("%s %s at %s; %s", r.Path, verb, r.Expires.Format(time.RFC3339), r.Renewal)
}

// Credentials are all that one program uses.
type Credentials []Credential

// Warnings returns a sentence for each thing that an operator should see to.
func (all Credentials) Warnings() (warnings []string) {
	for _, credential := range all {
		report := credential.Report()
		for _, warning := range []string{report.reloadWarning(), report.expiryWarning()} {
			if warning != "" && !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// Watch logs each reload and each new warning, until stop is called.
func (all Credentials) Watch(log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	for _, credential := range all {
		watching.Go(func() { watch(ctx, credential, log) })
	}
	return func() {
		cancel()
		watching.Wait()
	}
}

func watch(ctx context.Context, credential Credential, log *slog.Logger) {
	var reloads int
	said := map[string]string{} // the last warning of each event
	warn := func(event, warning string) {
		if warning != "" && warning != said[event] {
			log.Warn(warning, "event", event)
		}
		said[event] = warning
	}
	for {
		report := credential.Report()
		if report.reloads != reloads {
			reloads = report.reloads
			log.Info("reloaded "+report.Path, "event", "reloaded")
		}
		warn("reload-failed", report.reloadWarning())
		warn("certificate-expiring", report.expiryWarning())
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchInterval):
		}
	}
}
