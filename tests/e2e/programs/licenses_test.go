package programs

import (
	"debug/buildinfo"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"shardkv/tests/harness/process"
)

func TestEveryLibraryInAProgramHasItsLicenceCopied(t *testing.T) {
	root := process.ModuleRoot(t)
	output, err := exec.Command("make", "-C", root, "licenses").CombinedOutput()
	require.NoError(t, err, "%s", output)

	licenses := filepath.Join(root, "build", "licenses")
	assert.FileExists(t, filepath.Join(licenses, "go", "LICENSE"))
	assert.FileExists(t, filepath.Join(licenses, "github.com", "prometheus", "client_golang", "NOTICE"))
	for _, program := range []string{"client", "kvctl", "router", "server", "shardcontroller", "simple_client"} {
		info, err := buildinfo.ReadFile(process.Path(t, program))
		require.NoError(t, err)
		for _, module := range info.Deps {
			texts, _ := filepath.Glob(filepath.Join(licenses, module.Path, "[LC][IiO][CcP]*")) // LICENSE, License or COPYING
			assert.NotEmpty(t, texts, module.Path)
		}
	}
}
