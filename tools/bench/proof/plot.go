package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"shardkv/internal/course/experiment"
	"shardkv/internal/ctl/ycsb"
)

const plotWidth, plotHeight = 680, 260 // points

var grey = color.Gray{Y: 0x60}

// Each line differs in its dashes too, so none is known by colour alone.
var lineStyles = map[experiment.Strategy]draw.LineStyle{
	experiment.Dynamic: {Color: color.RGBA{0x00, 0x5a, 0x9c, 0xff}, Width: 2.5},
	experiment.Ring:    {Color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, Width: 1.6, Dashes: []vg.Length{6, 3}},
	experiment.Static:  {Color: color.Black, Width: 1.6, Dashes: []vg.Length{1.5, 2.5}},
}

var titles = map[ycsb.Distribution]string{
	ycsb.Zipfian:   "Zipfian: popular keys are scattered",
	ycsb.HotPrefix: "Hot prefix: popular keys are neighbours",
}

// drawPlot writes throughput over time, with a panel for each load.
func drawPlot(runs []*run, file string) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	plotter.DefaultFont = plot.DefaultFont
	svg := vgsvg.New(plotWidth, plotHeight)
	page := draw.New(svg)
	page.SetColor(color.White) // for pages with a dark background
	page.Fill(page.Path())
	tiles := draw.Tiles{Rows: 1, Cols: len(skewed), PadX: 20, PadTop: 8, PadBottom: 8, PadLeft: 8, PadRight: 12}
	for i, load := range skewed {
		p, err := panel(runs, load)
		if err != nil {
			return err
		}
		p.Draw(tiles.At(page, i, 0))
	}
	var text bytes.Buffer
	if _, err := svg.WriteTo(&text); err != nil {
		return err
	}
	// Few browsers have the font that the plot was measured in, but these are as wide.
	portable := bytes.ReplaceAll(text.Bytes(), []byte("Liberation Sans;"), []byte("Liberation Sans,Arial,sans-serif;"))
	return os.WriteFile(file, portable, 0o644)
}

func panel(runs []*run, load ycsb.Distribution) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = titles[load], "seconds", "requests a second"
	p.X.Tick.Marker, p.Y.Tick.Marker = ticks(5, settledAt), ticks(2*serverRate, perfect)
	p.Legend.YOffs, p.Legend.ThumbnailWidth, p.Legend.TextStyle.Font.Size = 36, 26, 11
	p.Legend.Padding = 3
	if err := addGuides(p); err != nil {
		return nil, err
	}
	for _, r := range runs {
		style, shown := lineStyles[r.strategy]
		if !shown || r.load != load {
			continue
		}
		line := &plotter.Line{LineStyle: style}
		for second := range settledAt {
			line.XYs = append(line.XYs, plotter.XY{X: float64(second) + 0.5, Y: r.between(second, second+1).Throughput()})
		}
		p.Add(line)
		p.Legend.Add(string(r.strategy)+"\u00a0", line) // A browser's font may be wider.
	}
	return p, nil
}

// addGuides marks a perfect split and the shift.
func addGuides(p *plot.Plot) error {
	const top = 1.1 * perfect
	thin := draw.LineStyle{Color: grey, Width: 0.5}
	labels, err := plotter.NewLabels(plotter.XYLabels{
		XYs:    plotter.XYs{{X: 0, Y: perfect}, {X: shiftAt, Y: perfect}},
		Labels: []string{"a perfect split", "the hot spot shifts"},
	})
	if err != nil {
		return err
	}
	labels.Offset = vg.Point{X: 4, Y: 5}
	p.Add(labels,
		&plotter.Line{LineStyle: thin, XYs: plotter.XYs{{X: 0, Y: perfect}, {X: settledAt, Y: perfect}}},
		&plotter.Line{LineStyle: thin, XYs: plotter.XYs{{X: shiftAt, Y: 0}, {X: shiftAt, Y: top}}})
	return nil
}

func ticks(step, last int) (marks plot.ConstantTicks) {
	for value := 0; value <= last; value += step {
		marks = append(marks, plot.Tick{Value: float64(value), Label: fmt.Sprint(value)})
	}
	return marks
}
