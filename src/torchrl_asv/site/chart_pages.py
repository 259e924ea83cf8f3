"""asv's own pages, with our edits."""

import shutil
from pathlib import Path

import asv

PAGE = "charts.html"
VIEWS = {
    "": "Overview",
    "slow": "Still slow",
    "changes": "Recent changes",
    "compare": "Compare",
    "cases": "Cases",
}
BACK_LINKS = "".join(f'<li><a href="./#{view}">{text}</a></li>' for view, text in VIEWS.items())
HEAD = """<meta name="viewport" content="width=device-width, initial-scale=1">
<link href="charts.css" rel="stylesheet">
"""
FACTOR = "(isFinite(factor) ? factor.toFixed(2) + 'x' : 'from 0')"
# A text, and what replaces it, with {} for the text itself. The new fields are `chart_lists`'.
EDITS = {
    PAGE: {'<li id="nav-li-" ': BACK_LINKS + "{}", "</head>": HEAD + "{}"},
    "summarylist.js": {
        # It colours every rise as a slowdown.
        "if (change > 5) {": (
            "if ($.asv.main_json.benchmarks[row.name].higher_is_better) change = -change;\n{}"
        ),
        # Both lists sort their table at once, and a new entry in the history would trap Back.
        "[data.direction];\n            window.location.hash = $.asv.format_hash_string(info);": (
            "[data.direction];\nwindow.location.replace($.asv.format_hash_string(info));"
        ),
        "value_td.attr('data-sort-value', -1e99);": "{}\nvalue_td.text(row.state || '');",
        "change_td.append(change_link);": (
            "{}\nif (row.link) change_link.attr('href', row.link);"
            "\nif (row.environment) change_td.append($('<div/>').text('with ' + row.environment));"
        ),
    },
    "regressions.js": {
        "window.location.hash = new_hash;": "window.location.replace(new_hash);",
        "$('<td/>').text(factor.toFixed(2) + 'x')": (
            f"$('<td/>').text({FACTOR} + (revs[4] ? ', ' + revs[4] : ''))"
        ),
        "factor_td.text(factor.toFixed(2) + 'x');": (
            "var states = new Set(jumps.map((jump) => jump[4] || 'open'));\n"
            f"factor_td.text([{FACTOR}, ...states].join(', '));"
        ),
        "parseFloat(a.replace(/x/, '')) - parseFloat(b.replace(/x/, ''))": (
            "(parseFloat(a) || 1e9) - (parseFloat(b) || 1e9)"
        ),
    },
    # Its legend names every combination, also those without a value.
    "graphdisplay.js": {
        "$.each(item[1], function(j, graph_content) {": "if (data.length) {}",
        "orig_graphs.push({": "if (series.some((point) => point[1] !== null)) {}",
    },
    "asv.js": {
        "info.params['benchmark'] = info.location[0];": (
            # A benchmark without a value has no chart. The list of cases says why.
            "if (!Object.hasOwn(main_json.benchmarks, info.location[0])) return"
            " location.replace('./#cases?' + new URLSearchParams({q: info.location[0]}));\n"
            # A chart starts with the first parameters, which may never have been measured.
            "info.params = $.extend($.extend(true, new Object(),"
            " main_json.benchmarks[info.location[0]].measured), info.params);\n{}"
        ),
        "/* Scroll back to previous position": (
            "document.title = $('#title').text() + ' \\u00b7 TorchRL performance';\n{}"
        ),
    },
}


def copy_into(folder: Path) -> Path:
    """Returns the page."""
    for source in Path(asv.__file__).with_name("www").iterdir():
        shutil.copyfile(source, folder / source.name)
    page = (folder / "index.html").rename(folder / PAGE)
    for name, edits in EDITS.items():
        text = (folder / name).read_text("utf-8")
        for old, new in edits.items():
            text = text.replace(old, new.replace("{}", old))
        (folder / name).write_text(text, "utf-8")
    return page
