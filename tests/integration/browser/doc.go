// Package browser tests the dashboard and the lab in headless Chromium. Its tests
// are left out under the race detector, for which chromedp is slow to compile.
package browser
