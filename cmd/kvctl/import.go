package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/ctl/bulk"
	"shardkv/internal/ctl/datafile"
)

const aboutImport = `
Write each row of a JSON Lines, CSV or TSV file as a key. FILE may be - for stdin.

The columns named key and value are taken. Failing those, the key is the first
column, and the value is the second of two, or the whole row as a JSON object.
Values are stored as written. For a repeated key, the last row wins.
In a .json file that is one object, each member's name is a key.

The import stops at a bad row, and says what it wrote. It is safe to run again.
The format, encoding, delimiter and header are found from the file; the flags
for them settle what it leaves in doubt.`

func importKeys(out *console.Console, args []string) error {
	flags := cli.NewFlags("kvctl import", bulkUsage+" [FLAGS] FILE")
	flags.About = aboutImport
	target := newBulkTarget(flags)
	options := fileFlags(flags)
	if err := target.parse(out, flags, args, 1); err != nil {
		return err
	}
	switch {
	case flags.NArg() == 0:
		return flags.Misuse("FILE is missing (- is stdin)")
	case flags.Changed("header-line") && (options.NoHeader || options.HeaderLine < 1):
		return flags.Misuse("--header-line takes a line's number, from 1, and does not go with --no-header")
	case options.Format == datafile.JSONPairs && (options.Key != "" || options.Value != ""):
		return flags.Misuse("--format json takes each member's name for a key, so it does not go with --key or --value")
	case flags.Changed("key") && options.Key == "", flags.Changed("value") && options.Value == "":
		return flags.Misuse("--key and --value take a column's name or number")
	}
	options.Name, options.Note = flags.Arg(0), out.Note
	file := os.Stdin
	if options.Name == "-" {
		options.Name = "stdin"
	} else {
		var err error
		if file, err = os.Open(options.Name); err != nil {
			return fmt.Errorf("%w; name a file that you can read, or - for stdin", err)
		}
		defer file.Close()
	}
	return target.use(func(ctx context.Context, cluster *client.ShardKvClient) error {
		source, removeBar := showProgress(out, file)
		summary, err := bulk.Import(ctx, cluster, options.Name, datafile.Rows(source, *options))
		removeBar()
		if err == nil {
			out.Line(summary.String())
		}
		return err
	})
}

func fileFlags(flags *cli.Flags) *datafile.Options {
	o := &datafile.Options{}
	flags.StringVar(&o.Key, "key", "", "take the key from `COLUMN`: a name, or a number from 1")
	flags.StringVar(&o.Value, "value", "", "take the value from `COLUMN`")
	flags.BoolVar(&o.NoHeader, "no-header", false, "the first row is data")
	flags.IntVar(&o.HeaderLine, "header-line", 0, "the header is line `N`; skip what is above it")
	flags.Func("format", "read the file as `csv|tsv|jsonl|json`", oneOf(&o.Format, datafile.CSV, datafile.TSV, datafile.JSONLines, datafile.JSONPairs))
	flags.Func("encoding", "the file's encoding is `NAME`, such as utf-8, windows-1251, shift_jis or gbk", func(name string) (err error) {
		o.Encoding, err = datafile.ParseEncoding(name)
		return err
	})
	flags.Func("delimiter", "columns are separated by `CHAR`: a punctuation mark, or tab", func(text string) error {
		if text == "tab" || text == `\t` {
			text = "\t"
		}
		if len(text) != 1 || !strings.Contains("\t!#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", text) {
			return errors.New("give one punctuation mark other than a double quote, or the word tab")
		}
		o.Delimiter = text[0]
		return nil
	})
	flags.Func("quotes", "double quotes enclose fields, or are plain text: `enclose|text`", oneOf(&o.Quotes, datafile.QuotesEnclose, datafile.QuotesAreText))
	return o
}

// oneOf parses a flag that has few values.
func oneOf[T ~string](target *T, choices ...T) func(string) error {
	return func(text string) error {
		*target = T(strings.ToLower(text))
		if !slices.Contains(choices, *target) {
			return fmt.Errorf("choose one of %v", choices)
		}
		return nil
	}
}

// showProgress draws a bar on a terminal as source is read.
func showProgress(out *console.Console, file *os.File) (source io.Reader, remove func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) || term.IsTerminal(int(file.Fd())) {
		return file, func() {}
	}
	size := int64(-1) // A pipe gets a spinner.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		size = info.Size()
	}
	bar := newBar(size, progressbar.OptionShowBytes(true))
	out.SetPrompt(func() {}) // A note erases the bar, and the next read draws it again.
	reader := progressbar.NewReader(file, bar)
	return &reader, func() {
		_, _ = bar.Exit(), bar.Clear()
		out.SetPrompt(nil)
	}
}

// newBar returns a bar on stderr, or a spinner if size is -1.
func newBar(size int64, style progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(size, style,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())
}
