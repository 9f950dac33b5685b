package datafile

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"shardkv/common"
)

// read returns each row's key and value in turn, and the notes.
func read(source io.Reader, options Options) (pairs []string, notes string, err error) {
	options.Note = func(note string) { notes += note + "\n" }
	for row, err := range Rows(source, options) {
		if err != nil {
			return pairs, notes, err
		}
		pairs = append(pairs, row.Key, row.Value)
	}
	return pairs, notes, nil
}

func replace(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
func prepend(top string) func(string) string      { return func(text string) string { return top + text } }

func encode(e encoding.Encoding) func(string) string {
	return func(text string) string {
		encoded, err := e.NewEncoder().String(text)
		if err != nil {
			panic(err)
		}
		return encoded
	}
}

var utf16LE = encode(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM))

// waysToSave apply to any text file.
var waysToSave = map[string]func(string) string{
	"clean":               prepend(""),
	"BOM":                 prepend("\ufeff"),
	"UTF-16LE":            encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
	"UTF-16BE":            encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	"UTF-16LE, no BOM":    utf16LE,
	"UTF-16BE, no BOM":    encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
	"CRLF":                replace("\n", "\r\n"),
	"CR":                  replace("\n", "\r"),
	"mixed line ends":     func(text string) string { return strings.Replace(text, "\n", "\r\n", 2) },
	"no last line end":    func(text string) string { return strings.TrimSuffix(text, "\n") },
	"blank lines":         func(text string) string { return "\n" + replace("\n", "\n\n")(text) },
	"lines of only space": replace("\n", "\n  \n"),
}

// waysToLayOut apply to a table, in which ¦ stands for the delimiter.
var waysToLayOut = map[string]func(string) string{
	"clean":              prepend(""),
	"title":              prepend("Fruit report\n\n"),
	"title with a comma": prepend("Fruit, March\n\n# by hand\n"),
	"quoted title":       prepend("\"Best\" fruit\n"),
	"padded title":       prepend("Fruit report¦\n¦\n"),
	"comments":           prepend("# Exported: 2021-07-07\n# Source: shop\n"),
	"sep line":           prepend("sep=¦\n"),
	"rows of delimiters": replace("\n", "\n¦¦\n"),
	"trailing delimiter": replace("\n", "¦\n"),
	"header's case":      replace("key", "KEY", "value", "Value", "id¦name¦home town", "ID¦Name¦Home Town"),
	"header's spacing":   replace("key¦value", " key ¦ value ", "id¦name¦home town", "id ¦ name¦ home  town "),
	"every field quoted": func(text string) string {
		return strings.TrimSuffix(`"`+replace("¦", `"¦"`, "\n", "\"\n\"")(text), `"`)
	},
}

func TestEveryWayToSaveATableReadsAlike(t *testing.T) {
	samples := map[string][]string{
		"key¦value\napple¦ red \ncafé¦€5\nzip¦00501\nnone¦\n": {"apple", " red ", "café", "€5", "zip", "00501", "none", ""},
		"id¦name¦home town\nu1¦Zoë¦<Paris>\nu2¦¦1.50\n": {
			"u1", `{"id":"u1","name":"Zoë","home town":"<Paris>"}`, "u2", `{"id":"u2","name":"","home town":"1.50"}`},
	}
	for sample, want := range samples {
		for layout, layOut := range waysToLayOut {
			for _, delimiter := range delimiters {
				text := replace("¦", string(delimiter))(layOut(sample))
				check := func(way, saved string) {
					if layout != "clean" && way != "clean" && delimiter != ';' {
						return // One delimiter is enough for each pair of changes.
					}
					pairs, _, err := read(strings.NewReader(saved), Options{})
					require.NoError(t, err, "%s, %s: %q", layout, way, text)
					require.Equal(t, want, pairs, "%s, %s: %q", layout, way, text)
				}
				check("Windows-1252", encode(charmap.Windows1252)(text))
				for way, save := range waysToSave {
					check(way, save(text))
				}
			}
		}
	}
}

func TestEveryWayToSaveJSONLinesReadsAlike(t *testing.T) {
	const sample = `{"key": "café", "value": "a\r\nb 😀"}` + "\n" + `{ "Value":"\ud83d\ude00" , "KEY":"b","x":[{"}":","}]}` + "\n"
	for way, save := range waysToSave {
		pairs, _, err := read(iotest.OneByteReader(strings.NewReader(save(sample))), Options{})
		require.NoError(t, err, way)
		assert.Equal(t, []string{"café", "a\r\nb 😀", "b", "😀"}, pairs, way)
	}
}

var jsonFile = Options{Name: "fruit.JSON"}

var readable = []struct {
	name, text string
	options    Options
	want       []string
	note       string
}{
	{name: "empty", text: "\ufeff\r\n", note: "the input is empty"},
	{name: "only a header", text: "key,value\n", note: "line 1 is the header"},
	{name: "line breaks in quotes", text: "key,value\r\na,\"1\r\n\r\n2\n3\r\"\r\nb,\"say \"\"hi\"\", x\"\r\n", want: []string{"a", "1\r\n\r\n2\n3\r", "b", `say "hi", x`}},
	{name: "quotes within a field", text: "key,value\na,5\" nail\n", want: []string{"a", `5" nail`}},
	{name: "bare quotes in TSV", text: "key\tvalue\na\t5\" nail\nb\t\"Hi\" she said\n", want: []string{"a", `5" nail`, "b", `"Hi" she said`}},
	{name: "quoted TSV", text: "key\tvalue\na\t\"1\t\n2\"\n", want: []string{"a", "1\t\n2"}, note: "line 2: quotes are taken to enclose"},
	{name: "quotes as text", text: "key\tvalue\na\t\"x\"\nb\t\"y\n", options: Options{Quotes: QuotesAreText}, want: []string{"a", `"x"`, "b", `"y`}},
	{name: "spaces", text: "key, value\na, 1\n", want: []string{"a", " 1"}, note: "line 2: spaces around a key or a value are kept"},
	{name: "control characters", text: "key,value\nab\x00,\x1b[1mc\x00\n", want: []string{"ab\x00", "\x1b[1mc\x00"}},
	{name: "a key that starts with #", text: "key,value\n#a,b\n", want: []string{"#a", "b"}},
	{name: "a row of totals", text: "item,sum\na,1\nTotal,1\n", want: []string{"a", "1", "Total", "1"}, note: "line 3 looks like a row of totals"},
	{name: "decimal commas", text: "item;price\na;1,5\nb;2,5\n", want: []string{"a", "1,5", "b", "2,5"}, note: "give --no-header"},
	{name: "named columns anywhere", text: "Exported,2024-01-01,x\nvalue,note,key\n1,x,a\n", want: []string{"a", "1"}, note: "line 2 is the header"},
	{name: "only the value named", text: "value,id\n1,a\n", want: []string{"a", "1"}},
	{name: "chosen columns", text: "id,E-Mail,age\n1,a@b,7\n", options: Options{Key: "e-mail", Value: "3"}, want: []string{"a@b", "7"}, note: `the key is column "e-mail", and the value is column "age"`},
	{name: "the other of two", text: "key,value\na,b\n", options: Options{Key: "value"}, want: []string{"b", "a"}},
	{name: "unnamed first column", text: ",a,b\n0,x,y\n", want: []string{"0", `{"1":"0","a":"x","b":"y"}`}},
	{name: "no header", text: "a,,\nkey,value,\n", options: Options{NoHeader: true}, want: []string{"a", "", "key", "value"}, note: "there is no header"},
	{name: "no header, braces", text: "{u}:a,1\n", options: Options{NoHeader: true}, want: []string{"{u}:a", "1"}},
	{name: "header's line", text: "a,b\nland,2020\nfr,1\n", options: Options{HeaderLine: 2}, want: []string{"fr", "1"}},
	{name: "given delimiter", text: "a;1,5\n", options: Options{NoHeader: true, Delimiter: ';'}, want: []string{"a", "1,5"}},
	{name: "Windows-1252 far down", text: "key,value\n" + strings.Repeat("\n", 2*readBytes) + "a,caf\xe9\n", want: []string{"a", "café"}, note: "line 131074 is not UTF-8"},
	{name: "UTF-16 with little ASCII", text: utf16LE("名前名前,住所住所\n東京東京,大阪大阪\n"), want: []string{"東京東京", "大阪大阪"}},
	{name: "JSON as written", text: `{"key":12345678901234567890.0,"value":{"a": [1e400, "\ud800"]}}` + "\n" + `{"key":"b","value":null}`, want: []string{"12345678901234567890.0", `{"a": [1e400, "\ud800"]}`, "b", "null"}},
	{name: "JSON with U+FFFD", text: `{"key":"a","value":"\ufffd\\ud800\ud83d\ude00"}`, want: []string{"a", "\ufffd\\ud800😀"}},
	{name: "JSON rows", text: `{"id": 1, "a": 1.0, "b": 2}` + "\n" + `{"b": 3, "id": 2}`, want: []string{"1", `{"id": 1, "a": 1.0, "b": 2}`, "2", `{"b": 3, "id": 2}`}, note: "the whole row"},
	{name: "pairs", text: `{"apple":"red","Plum":"blue"}`, options: jsonFile, want: []string{"apple", "red", "Plum", "blue"}, note: "each member's name is a key"},
	{name: "indented pairs", text: "{\r\n  \"a\": 1.0,\r\n\r\n  \"b\": [\r\n2]\r\n}\r\n", options: jsonFile, want: []string{"a", "1.0", "b", "[\n2]"}},
	{name: "no pairs", text: "{\n}\n", options: jsonFile},
	{name: "pairs by request", text: goodJSON, options: Options{Format: JSONPairs}, want: []string{"key", "a", "value", "b"}},
	{name: "one exported row in .json", text: goodJSON, options: jsonFile, want: []string{"a", "b"}},
	{name: "JSON Lines in .json", text: `{"id":1,"a":2}` + "\n\n" + `{"id":3,"a":4}`, options: jsonFile, want: []string{"1", "2", "3", "4"}},
	{name: "one object with no file name", text: `{"id":1,"a":2}`, want: []string{"1", "2"}, note: "give --format json"},
	{name: "quotes after a space that hold no comma", text: "key,value\na, \"To be\"\nb, \"5 inch\n", want: []string{"a", ` "To be"`, "b", ` "5 inch`}, note: "spaces"},
	{name: "quotes after a space", text: "id, name, city\n1, \"Berg, Anna\", Oslo\n", want: []string{"1", `{"id":"1","name":"Berg, Anna","city":" Oslo"}`}, note: "line 2: spaces around"},
	{name: "text in quotes after a space", text: "key,value\na, \"Hi\" she said\n", want: []string{"a", ` "Hi" she said`}},
	{name: "a repeated header", text: "key,value\na,1\nKey,Value\n", want: []string{"a", "1", "Key", "Value"}, note: "line 3 repeats the header"},
	{name: "a rule", text: "key|value\n---|:--\na|1\n", want: []string{"---", ":--", "a", "1"}, note: "line 2 looks like a rule"},
	{name: "a comment below a rule", text: "key,value\n-,-\n# fruit, ripe\n", want: []string{"-", "-", "# fruit", " ripe"}, note: "line 3 looks like a comment"},
	{name: "Shift-JIS", text: "key,value\n\x93\x8c\x8b\x9e,\x83\x7c\x95\x5c\n", options: Options{Encoding: "shift_jis"}, want: []string{"東京", "ポ表"}},
	{name: "GBK", text: "key,value\na,\xb1\xb1\xbe\xa9\n", options: Options{Encoding: "gbk"}, want: []string{"a", "北京"}},
	{name: "Windows-1251", text: "key,value\na,\xe4\xe0\n", options: Options{Encoding: "windows-1251"}, want: []string{"a", "да"}},
	{name: "a guess names the flag", text: "key,value\na,\xe4\xe0\n", want: []string{"a", "äà"}, note: "give --encoding"},
	{name: "U+FFFD in UTF-16", text: utf16LE("key,value\na,\ufffd\n"), want: []string{"a", "\ufffd"}},
	{name: "JSON in Windows-1252", text: "{\"key\":\"a\",\"value\":\"\xe9\"}", options: Options{Encoding: Windows1252}, want: []string{"a", "é"}},
}

func TestReadsValuesAsWritten(t *testing.T) {
	for _, c := range readable {
		pairs, notes, err := read(strings.NewReader(c.text), c.options)
		require.NoError(t, err, c.name)
		assert.Equal(t, c.want, pairs, c.name)
		assert.Contains(t, notes, c.note, c.name)
	}
}

const goodJSON = `{"key":"a","value":"b"}` + "\n"

var refused = []struct {
	text    string
	options Options
	before  int // good rows
	want    string
}{
	{text: "key,value\na,\"1\n2\"\nb\n", before: 1, want: "line 4: the row has 1 of the 2 columns"},
	{text: "key,value\na,1,234\n", want: "line 2: the row has 3 columns, and the table has 2"},
	{text: "key,value\na,1\n,2\n", before: 1, want: "line 3: the key is empty"},
	{text: "key,value\n" + strings.Repeat("k", common.MaxKeyBytes+1) + ",1\n", want: "line 2: the key has 4097 bytes"},
	{text: "key,value\na,\"1\nb,2\n", want: "line 2: a quote is never closed"},
	{text: "key,value\na,\"1\nb,\"2\"\n", want: `line 2: a quoted field is followed by "2\"" on line 3`},
	{text: "key\tvalue\na\t5\" nail\nb\t\"x\"\n", before: 1, want: "line 3: quotes enclose a field on line 3, but are plain text on line 2"},
	{text: "key,value\na,é\nb,\xe9\n", before: 1, want: "line 3: only one of this line and line 2 is UTF-8"},
	{text: "key,value\na,\xe9\nb,é\n", before: 1, want: "line 3: only one of this line and line 2 is UTF-8"},
	{text: "key,value\na,\x81\n", want: "line 2: this is not Windows-1252"},
	{text: "\ufeffkey,value\na,\xe9\n", want: "line 2: this is not valid UTF-8"},
	{text: utf16LE("key,value\na,") + "\x00\xd8" + utf16LE("x\n"), want: "line 2: this is not valid UTF-16LE"},
	{text: utf16LE("key,value\na,b") + "c", want: "line 2: this is not valid UTF-16LE"},
	{text: "\ufeffa,b\n", options: Options{Encoding: Windows1252}, want: "its byte-order mark says utf-8"},
	{text: "key,value\na,1\nb,\x93\n", options: Options{Encoding: "shift_jis"}, before: 1, want: "line 3: this is not valid SHIFT_JIS"},
	{text: "{\n\"a\": 1,\n\"b\": 2,\n}", options: jsonFile, want: "line 4: this is not valid JSON"},
	{text: "{\n\"a\": 1,\n\"\": 2\n}", options: jsonFile, before: 1, want: "line 3: the key is empty"},
	{text: "{\n\"a\": \"\xe9\"}", options: jsonFile, want: "line 2: this is not UTF-8"},
	{text: "{\n\"key\": \"a\", \"value\": 1}", options: jsonFile, want: "line 1: the object may be one row"},
	{text: "[1]", options: Options{Format: JSONPairs}, want: "line 1: this is a JSON array"},
	{text: "id, name, city\n1, \"Berg,\nAnna\", Oslo\n", want: "line 2: a space comes before the quote"},
	{text: "\x1f\x8b\x08", want: "compressed with gzip"},
	{text: "```csv\nkey,value\n```\n", want: "line 1: this is a Markdown code fence"},
	{text: "a,1\nb,2\n", want: `line 1: "a,1" looks more like data than a header`},
	{text: "term,meaning\na,b\nkey,value\n", want: `line 3: "key,value" looks like the header, but the rows above it look like data`},
	{text: "Sales, March\n\nid,name\nu,a\n", want: `line 1: "Sales, March" may be a title or the header`},
	{text: "# by hand,once\nname,colour\napple,red\n", want: `line 1: "# by hand,once" may be a title or the header`},
	{text: "key,value\n\ufeffkey,value\nb,2\n", want: "line 2: the row starts with a byte-order mark"},
	{text: "Who,,,Money\nid,name,city,sum\nu,a,b,1\n", want: "line 1: \"Who,,,Money\" does not name every column"},
	{text: "id,name\nu,a,b\nv,c,d\n", want: "line 1: \"id,name\" does not name every column"},
	{text: "a;1,5\nb;2,5\n", options: Options{NoHeader: true}, want: `line 1: both "," and ";" could separate the columns`},
	{text: "key\na\n", want: `line 1: there is only the column "key"`},
	{text: "key,value,Value\na,b,c\n", want: `line 1: two columns are named "value"`},
	{text: "id,x,X\na,b,c\n", want: "line 1: two of the columns"},
	{text: "id,name\na,b\n", options: Options{Key: "mail"}, want: `line 1: there is no column "mail"; give --key one of "id", "name"`},
	{text: "id,name\n", options: Options{HeaderLine: 9}, want: "line 9: there is no header here"},
	{text: "[\n" + goodJSON + "]\n", want: "line 1: this is a JSON array"},
	{text: "// saved, by me\n" + goodJSON, want: `line 1: "// saved, by me" is not a JSON object`},
	{text: goodJSON + `{"key":"a","value":"b",}`, before: 1, want: "line 2: this is not valid JSON"},
	{text: goodJSON + `{"key":"a"}`, before: 1, want: `line 2: the object has no "value"`},
	{text: goodJSON + `{}`, before: 1, want: `line 2: the object has no "key"`},
	{text: goodJSON + `{"key":"a","value":"b","value_base64":""}`, before: 1, want: `line 2: the object has "value" twice`},
	{text: goodJSON + "{\"key\":\"a\",\"value\":\"\xff\"}", before: 1, want: "line 2: this is not UTF-8"},
	{text: `{"key":"a","value":"\ud83dx"}`, want: `line 1: \ud83d is half of a surrogate pair`},
	{text: `{"key":null,"value":"b"}`, want: "line 1: the key is null"},
	{text: `{"key":"a","value_base64":null}`, want: "line 1: value_base64 is not base64"},
	{text: `{"id":1,"a":2}` + "\n" + `{"id":1,"a":2,"b":3}`, before: 1, want: "line 2: this object has more members"},
}

func TestNamesTheLineAndTheCause(t *testing.T) {
	for _, c := range refused {
		pairs, _, err := read(strings.NewReader(c.text), c.options)
		assert.ErrorContains(t, err, c.want)
		assert.Len(t, pairs, 2*c.before, c.want)
	}
}

func TestFindsTheLayoutOfATableWhoseHeaderNamesNoKey(t *testing.T) {
	for text, want := range map[string][]string{
		"name;address\nAnna;\"2, Mill Road\nLeeds, UK\"\nBob;\"4, High St\nYork, UK\"\n": {"Anna", "2, Mill Road\nLeeds, UK", "Bob", "4, High St\nYork, UK"},
		"name,style\na,\"top: 0;\nleft: 0;\nright: 0;\"\n":                               {"a", "top: 0;\nleft: 0;\nright: 0;"},
		",colour\napple,red\nbanana,yellow\n":                                            {"apple", "red", "banana", "yellow"},
		",Fruit\n\nname,colour\napple,red\n":                                             {"apple", "red"},
		"#,colour\napple,red\n":                                                          {"apple", "red"},
	} {
		pairs, _, err := read(strings.NewReader(text), Options{})
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, pairs, "%q", text)
	}
}

func TestAFailedReadIsNotTheEndOfTheFile(t *testing.T) {
	pairs, _, err := read(io.MultiReader(strings.NewReader("key,value\na,1\nb,cut sh"), iotest.ErrReader(errors.New("disk failed"))), Options{})
	assert.EqualError(t, err, "line 3: disk failed")
	assert.Equal(t, []string{"a", "1"}, pairs)
}

func FuzzRows(f *testing.F) {
	for _, c := range readable {
		f.Add(c.text[:min(200, len(c.text))], c.options.NoHeader)
	}
	for _, c := range refused {
		f.Add(c.text[:min(200, len(c.text))], c.options.NoHeader)
	}
	f.Fuzz(func(t *testing.T, text string, noHeader bool) {
		_, _, _ = read(strings.NewReader(text), jsonFile) // It must not panic.
		pairs, _, err := read(strings.NewReader(text), Options{NoHeader: noHeader})
		if err != nil {
			assert.Regexp(t, `^line [1-9]\d*: `, err.Error())
		}
		for i, part := range pairs {
			assert.True(t, part != "" || i%2 == 1, "an empty key")
			assert.True(t, utf8.ValidString(part) || strings.Contains(text, "6"), "%q is not text, and there is no base64", part)
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("a", "")
	f.Add("\xff\x00", "\xed\xa0\x80")
	f.Add(" \"\\\r\n", "\ufffd\u2028<&>\x00\x7f,;\t😀")
	f.Fuzz(func(t *testing.T, key, value string) {
		if key == "" || len(key) > common.MaxKeyBytes {
			return
		}
		exported := new(Encoder).Line(key, value)
		require.True(t, json.Valid([]byte(exported)) && utf8.ValidString(exported), exported)
		pairs, _, err := read(strings.NewReader(exported), Options{})
		require.NoError(t, err)
		require.Equal(t, []string{key, value}, pairs)

		if !utf8.ValidString(key+","+value) || strings.Contains(key+value, "\x00") {
			return
		}
		quoted := replace(`"`, `""`)
		pairs, _, err = read(strings.NewReader("key,value\n\""+quoted(key)+`","`+quoted(value)+`"`), Options{})
		require.NoError(t, err)
		require.Equal(t, []string{key, value}, pairs)
	})
}
