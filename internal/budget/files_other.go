//go:build !unix

package budget

func fileLimit() int { return manyFiles }
