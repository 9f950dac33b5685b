package lab

import "embed"

// Page has the folder "page": the site's HTML, style and scripts.
//
//go:embed page
var Page embed.FS
