package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth  = 920
	chartTop    = 96
	barHeight   = 16
	rowGap      = 8
	targetX     = 660
	perDoubling = 50
	// doublings is how far a bar can reach on either side.
	doublings = 3
)

var driverColours = map[string]string{"qemu": "#0072b2", "firecracker": "#d55e00", "": "#6b7280"}

type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.0f" y="%.0f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) box(x, y, width, height float64, colour string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, colour)
}

// Chart returns merged results in SVG. Each bar shows how far its figure is from its target.
func Chart(results []Result) string {
	var bars canvas
	y := float64(chartTop)
	for i, r := range results {
		if i == 0 || results[i-1].Row != r.Row {
			bars.box(16, y+rowGap/2, chartWidth-32, 1, "#e5e7eb")
			y += rowGap
			bars.text(16, y+12, "", r.target().title)
			bars.text(355, y+12, `fill="#4b5563"`, r.goal())
		}
		reach := perDoubling * max(-doublings, min(doublings, math.Log2(r.allowanceUsed())))
		bars.box(targetX+min(0, reach), y+2, max(2, math.Abs(reach)), barHeight-4, driverColours[r.VMM])
		if r.Met {
			bars.text(targetX+reach-5, y+12, `text-anchor="end"`, r.figure())
		} else {
			bars.text(targetX+reach+5, y+12, `font-weight="bold"`, r.figure())
		}
		y += barHeight
	}

	var c canvas
	height := y + 20
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#111827">`+"\n", chartWidth, height)
	c.box(0, 0, chartWidth, height, "#ffffff")
	c.text(16, 28, `font-size="17" font-weight="bold"`, "Cairn against its targets")
	c.legend(results)
	c.text(targetX-12, 62, `text-anchor="end" font-weight="bold"`, "met, by a factor of")
	c.text(targetX+12, 62, `font-weight="bold"`, "missed, by a factor of")
	for step := -doublings; step <= doublings; step++ {
		x, label, colour := float64(targetX+step*perDoubling), fmt.Sprint(1<<max(step, -step)), "#eef0f3"
		switch step {
		case 0:
			label, colour = "target", "#111827"
		case -doublings, doublings:
			label += "+"
		}
		c.text(x, chartTop-10, `text-anchor="middle" fill="#4b5563"`, label)
		c.box(x-0.5, chartTop-4, 1, y-chartTop+8, colour)
	}
	return c.String() + bars.String() + "</svg>\n"
}

func (c *canvas) legend(results []Result) {
	seen, x := map[string]bool{}, 16.0
	for _, r := range results {
		if seen[r.VMM] {
			continue
		}
		seen[r.VMM] = true
		name := "No VMM"
		if r.VMM != "" {
			name = driverNames[r.VMM]
		}
		if r.Emulated {
			name += ", under emulation"
		}
		c.box(x, 46, 12, 12, driverColours[r.VMM])
		c.text(x+17, 56, "", name)
		x += 30 + 7*float64(len(name))
	}
}
