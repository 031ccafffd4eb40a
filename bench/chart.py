"""A race as an SVG bar chart. It has no background, and its colours show on both white and near-black."""

from html import escape

from bench.race import Race

_TEXT, _PEER, _OWN = "#768390", "#8b949e", "#2f81f7"
_WIDTH, _BARS_START, _LONGEST_BAR, _ROW = 680, 250, 370, 28


def draw(race: Race, caption: str) -> str:
    ranked = sorted(race.contenders, key=lambda each: each.median)
    height = _ROW * (len(ranked) + 1) + 8
    shapes = [f'<text x="0" y="16" font-weight="600">{escape(caption)}</text>']
    for number, each in enumerate(ranked, 1):
        top, length = number * _ROW + 4, _LONGEST_BAR * each.median / ranked[-1].median
        colour = _OWN if each.label.startswith("Loadstone") else _PEER
        label = escape(each.label.replace("`", ""))
        shapes += [
            f'<text x="{_BARS_START - 10}" y="{top + 15}" text-anchor="end">{label}</text>',
            f'<rect x="{_BARS_START}" y="{top}" width="{length:.0f}" height="20" rx="2" fill="{colour}"/>',
            f'<text x="{_BARS_START + length + 8:.0f}" y="{top + 15}">{each.median:.1f} s</text>',
        ]
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}" '
        f'role="img" font-family="system-ui, sans-serif" font-size="14" fill="{_TEXT}">'
    )
    return "\n".join([start, f"<title>{escape(caption)}</title>", *shapes, "</svg>\n"])
