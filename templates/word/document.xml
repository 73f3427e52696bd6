{# The WordprocessingML of each block type in reportgen/report/blocks.py. Lengths are in twips. #}
{% set paragraph_styles = {"first": "ReportHeadline", "further": "ReportAnswer", "context": "ReportContext", "formula": "ReportFormula", "note": "ReportNote", "small": "ReportSmall", "fact": "ReportSmall"} %}
{% set span_styles = {"strong": "Strong", "code": "ReportCode", "about": "ReportMuted", "term": "ReportMuted", "ok": "ReportOk", "caution": "ReportCaution", "violated": "ReportViolated", "not_assessed": "ReportNotAssessed"} %}

{% macro render_run(text, style=none, bold=false) %}
<w:r><w:rPr>{% if style %}<w:rStyle w:val="{{ styles[style] }}"/>{% endif %}{% if bold %}<w:b/>{% endif %}</w:rPr>
{% for line in join_comparisons(text).splitlines() %}{% if not loop.first %}<w:br/>{% endif %}<w:t xml:space="preserve">{{ line }}</w:t>{% endfor %}
</w:r>
{% endmacro %}

{% macro render_field(instruction, result) %}
<w:fldSimple w:instr="{{ instruction }}">{{ render_run(result | string) }}</w:fldSimple>
{% endmacro %}

{% macro render_status(status, worded=true) %}
{{ render_run(marks[status] ~ "\u00a0" ~ (words[status] if worded else ""), span_styles[status], bold=worded) }}
{% endmacro %}

{% macro render_picture(picture, alt, is_floating=false) %}
{% set extent %}cx="{{ picture.width }}" cy="{{ picture.height }}"{% endset %}
<w:r><w:drawing>
{% if is_floating %}
<wp:anchor distT="0" distB="36000" distL="144000" distR="0" simplePos="0" relativeHeight="1" behindDoc="0" locked="0" layoutInCell="1" allowOverlap="0">
<wp:simplePos x="0" y="0"/>
<wp:positionH relativeFrom="margin"><wp:align>right</wp:align></wp:positionH>
<wp:positionV relativeFrom="paragraph"><wp:posOffset>0</wp:posOffset></wp:positionV>
<wp:extent {{ extent }}/><wp:wrapSquare wrapText="left"/>
{% else %}
<wp:inline distT="0" distB="0" distL="0" distR="0"><wp:extent {{ extent }}/>
{% endif %}
<wp:docPr id="{{ picture.id }}" name="Picture {{ picture.id }}" descr="{{ alt }}"/>
<wp:cNvGraphicFramePr><a:graphicFrameLocks noChangeAspect="1"/></wp:cNvGraphicFramePr>
<a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/picture"><pic:pic>
<pic:nvPicPr><pic:cNvPr id="{{ picture.id }}" name="Picture {{ picture.id }}"/><pic:cNvPicPr/></pic:nvPicPr>
<pic:blipFill><a:blip r:embed="{{ picture.image_id }}">
{% if picture.is_svg %}
<a:extLst><a:ext uri="{96DAC541-7B7A-43D3-8B79-37D633B846F1}"><asvg:svgBlip xmlns:asvg="http://schemas.microsoft.com/office/drawing/2016/SVG/main" r:embed="{{ picture.image_id }}"/></a:ext></a:extLst>
{% endif %}
</a:blip><a:stretch><a:fillRect/></a:stretch></pic:blipFill>
<pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {{ extent }}/></a:xfrm><a:prstGeom prst="rect"/></pic:spPr>
</pic:pic></a:graphicData></a:graphic>
{% if is_floating %}</wp:anchor>{% else %}</wp:inline>{% endif %}
</w:drawing></w:r>
{% endmacro %}

{% macro render_text(text, width=0, bold=false) %}
{% set type = text | type_name %}
{% if text is string %}{{ render_run(text, bold=bold) }}
{% elif type == "tuple" %}{% for part in text %}{{ render_text(part, width, bold) }}{% endfor %}
{% elif type == "LineBreak" %}<w:r><w:br/></w:r>
{% elif type == "StatusMarks" %}{% for status in text.statuses %}{{ render_status(status, text.worded) }}{% endfor %}
{% elif type == "Chart" %}{{ render_picture(pictures.add_chart(text, width), text.alt) }}
{% else %}{{ render_run(text.text, span_styles.get(text.style), text.style in marks) }}
{% endif %}
{% endmacro %}

{% macro render_paragraph(style, text=(), keep=false, properties="") %}
<w:p><w:pPr><w:pStyle w:val="{{ styles[style] }}"/>{% if keep %}<w:keepNext/>{% endif %}{{ properties | safe }}</w:pPr>
{{ caller() if caller is defined }}{{ render_text(text) }}</w:p>
{% endmacro %}

{% macro render_caption(label, text) %}
{% call render_paragraph("Caption", ". " ~ text, keep=true) %}
{{ render_run(label ~ " ") }}{{ render_field("SEQ " ~ label ~ " \\* ARABIC", increment_counter(label)) }}
{% endcall %}
{% endmacro %}

{% macro render_grid(widths) %}
<w:tblGrid>{% for width in widths %}<w:gridCol w:w="{{ width }}"/>{% endfor %}</w:tblGrid>
{% endmacro %}

{% macro render_table(table, width) %}
{% set widths = compute_column_widths(table, width) %}
{% set is_short = table.rows | length <= 15 and not table.is_stacked %}
{% if table.caption %}{{ render_caption("Table", table.caption) }}{% endif %}
<w:tbl>
<w:tblPr>
<w:tblStyle w:val="{{ styles.ReportTable }}"/><w:tblW w:w="{{ widths | sum }}" w:type="dxa"/><w:tblLayout w:type="fixed"/>
<w:tblLook w:val="0420" w:firstRow="1" w:noHBand="0" w:noVBand="1"/>
{% if table.caption %}<w:tblCaption w:val="{{ table.caption }}"/>{% endif %}
</w:tblPr>
{{ render_grid(widths) }}
{% for row in [table.headings | map(attribute="text") | list] + table.rows | list %}
{% set is_header, is_highlighted = loop.first, loop.index0 - 1 == table.highlight %}
{% set keep = table.note if loop.last else is_header or is_short %}
<w:tr><w:trPr><w:cantSplit/>{% if is_header %}<w:tblHeader/>{% endif %}</w:trPr>
{% for cell in row %}
{% set is_number = table.headings[loop.index0].kind == "number" %}
{% set indent = '<w:ind w:left="120"/>' if not is_number and not loop.first and table.headings[loop.index0 - 1].kind == "number" else "" %}
<w:tc><w:tcPr><w:tcW w:w="{{ widths[loop.index0] }}" w:type="dxa"/>
{% if is_highlighted %}<w:shd w:val="clear" w:color="auto" w:fill="E2EDF5"/>{% endif %}
{% if is_header %}<w:vAlign w:val="bottom"/>{% endif %}
</w:tcPr>
{% call render_paragraph("ReportColumnHeading" if is_header else "ReportCell", keep=keep, properties=indent ~ '<w:jc w:val="%s"/>' % ("right" if is_number else "left")) %}
{{ render_text(cell, widths[loop.index0] - 260, is_highlighted or (table.is_stacked and loop.first)) }}
{% endcall %}
</w:tc>
{% endfor %}
</w:tr>
{% endfor %}
</w:tbl>
{# Word merges two tables that no paragraph separates. #}
{{ render_paragraph("ReportNote" if table.note else "ReportSpacer", table.note) }}
{% endmacro %}

{% macro render_pair(blocks, width) %}
{% set half = width // 2 %}
<w:tbl>
<w:tblPr>
<w:tblW w:w="{{ 2 * half }}" w:type="dxa"/><w:tblLayout w:type="fixed"/>
<w:tblCellMar><w:left w:w="0" w:type="dxa"/><w:right w:w="200" w:type="dxa"/></w:tblCellMar>
</w:tblPr>
{{ render_grid([half, half]) }}
<w:tr><w:trPr><w:cantSplit/></w:trPr>
{% for index in range(2) %}
<w:tc><w:tcPr><w:tcW w:w="{{ half }}" w:type="dxa"/></w:tcPr>
{{ render_blocks(blocks[index:index + 1], half - 200) }}{{ render_paragraph("ReportSpacer") }}
</w:tc>
{% endfor %}
</w:tr>
</w:tbl>
{{ render_paragraph("ReportSpacer") }}
{% endmacro %}

{% macro render_blocks(blocks, width, default_style="BodyText") %}
{% for block in blocks %}
{% set type = block | type_name %}
{% if type == "Title" %}
{% call render_paragraph("ReportKicker", block.kicker) %}
{% if document.logo %}{{ render_picture(pictures.add_logo(document.logo, document.settings.logo), "Logo", is_floating=true) }}{% endif %}
{% endcall %}
{{ render_paragraph("Title", block.text) }}
{% if block.subtitle %}{{ render_paragraph("Subtitle", block.subtitle) }}{% endif %}
{% elif type == "Heading" %}
{% call render_paragraph("Heading%d" % (block.level - 1), keep=true) %}
{{ render_run(block.text) }}{% if block.status %}{{ render_run("\u2002") }}{{ render_status(block.status) }}{% endif %}
{% endcall %}
{% elif type == "Paragraph" %}
{{ render_paragraph(paragraph_styles.get(block.style, default_style), block.text, keep=block.style == "opening") }}
{% elif type == "ItemList" %}
{% set numbering = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="%d"/></w:numPr>' % restart_numbering() if block.is_ordered else "" %}
{% for item in block.items %}
{{ render_paragraph("ListNumber" if block.is_ordered else "ReportSmallBullet" if block.style == "small" else "ListBullet", item, properties=numbering) }}
{% endfor %}
{% elif type == "Table" %}
{{ render_table(block, width) }}
{% elif type == "Figure" %}
{{ render_caption("Figure", block.chart.title) }}
{% call render_paragraph("ReportFigure", keep=block.chart.note) %}{{ render_text(block.chart, width) }}{% endcall %}
{% if block.chart.note %}{{ render_paragraph("ReportNote", block.chart.note) }}{% endif %}
{% elif block.style == "pair" %}
{{ render_pair(block.blocks, width) }}
{% else %}
{{ render_blocks(block.blocks, width, "ReportAnswer" if block.style == "answer" else default_style) }}
{% endif %}
{% endfor %}
{% endmacro %}

<w:document {{ namespaces }}>
<w:body>
{{ render_blocks(document.front_page.blocks, text_width) }}
{% for section in document.sections %}
{{ render_paragraph("Heading1", section.title, keep=true, properties="<w:pageBreakBefore/>" if loop.first and has_front_page else "") }}
{{ render_blocks(section.blocks, text_width) }}
{% endfor %}
</w:body>
<w:hdr>{{ render_paragraph("Header", document.title | truncate(130)) }}</w:hdr>
<w:ftr>
{% call render_paragraph("Footer", properties='<w:jc w:val="right"/>') %}
{{ render_run("Page ") }}{{ render_field("PAGE", 1) }}{{ render_run(" of ") }}{{ render_field("NUMPAGES", 1) }}
{% endcall %}
</w:ftr>
</w:document>
