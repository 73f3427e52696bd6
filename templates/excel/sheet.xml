<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">
<sheetPr><pageSetUpPr fitToPage="1"/></sheetPr>
<dimension ref="A1:{{ last_cell }}"/>
<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>
<cols>
{% for width in widths %}
<col min="{{ loop.index }}" max="{{ loop.index }}" width="{{ width }}" customWidth="1"/>
{% endfor %}
</cols>
<sheetData><!-- rows --></sheetData>
<pageMargins left="0.6" right="0.6" top="0.8" bottom="0.8" header="0.4" footer="0.4"/>
<pageSetup paperSize="{{ 9 if settings.paper == "a4" else 1 }}" orientation="landscape" fitToHeight="0"/>
<headerFooter><oddHeader>&amp;L&amp;A</oddHeader><oddFooter>&amp;RPage &amp;P of &amp;N</oddFooter></headerFooter>
</worksheet>
