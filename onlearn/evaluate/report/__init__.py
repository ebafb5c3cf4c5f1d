"""An evaluation as an HTML page with SVG charts."""
