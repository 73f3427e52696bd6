{# The styles that the report uses. A --word-template overrides those that it defines. #}
{% set accent, muted = settings.accent[1:], "52606D" %}
{% macro define_style(name, base="Normal", before=none, after=none, size=none, colour=none, bold=false, keep=false, frame="", layout="", type="paragraph") %}
<w:style w:type="{{ type }}" w:styleId="{{ name | title | replace(" ", "") }}"{% if name.startswith("Report") %} w:customStyle="1"{% elif name == "Normal" %} w:default="1"{% endif %}>
<w:name w:val="{{ name }}"/>
{% if type == "paragraph" and base %}<w:basedOn w:val="{{ base }}"/>{% endif %}
{% if keep %}<w:next w:val="BodyText"/>{% endif %}
<w:qFormat/>
{% if type == "paragraph" %}
<w:pPr>
{% if keep %}<w:keepNext/><w:keepLines/>{% endif %}
{{ frame | safe }}
{% if after is not none %}<w:spacing w:before="{{ (before or 0) * 20 }}" w:after="{{ after * 20 }}"/>{% endif %}
{{ layout | safe }}
</w:pPr>
{% endif %}
<w:rPr>
{% if bold %}<w:b/>{% endif %}
{% if colour %}<w:color w:val="{{ colour }}"/>{% endif %}
{% if size %}<w:sz w:val="{{ (2 * size) | int }}"/>{% endif %}
{{ caller() if caller is defined }}
</w:rPr>
</w:style>
{% endmacro %}
{% set shading = '<w:shd w:val="clear" w:color="auto" w:fill="F1F4F6"/>' %}
{% set panel = '<w:pBdr><w:top w:val="single" w:sz="4" w:space="4" w:color="F1F4F6"/><w:left w:val="single" w:sz="24" w:space="7" w:color="%s"/><w:bottom w:val="single" w:sz="4" w:space="4" w:color="F1F4F6"/></w:pBdr>' % accent ~ shading %}
<w:styles {{ namespaces }}>
<w:docDefaults>
<w:rPrDefault><w:rPr><w:rFonts w:ascii="Arial" w:hAnsi="Arial" w:cs="Arial"/><w:sz w:val="18"/><w:lang w:val="en-GB"/></w:rPr></w:rPrDefault>
<w:pPrDefault><w:pPr><w:widowControl/><w:spacing w:line="264" w:lineRule="auto"/></w:pPr></w:pPrDefault>
</w:docDefaults>
{{ define_style("Normal", none) }}
{{ define_style("Body Text", after=4) }}
{{ define_style("Title", before=1, after=8, size=17, colour=accent, bold=true, keep=true) }}
{{ define_style("Subtitle", after=8, size=10.5, colour=muted, keep=true) }}
{{ define_style("heading 1", before=14, after=6, size=13, colour=accent, bold=true, keep=true, frame='<w:pBdr><w:bottom w:val="single" w:sz="6" w:space="1" w:color="%s"/></w:pBdr>' % accent, layout='<w:outlineLvl w:val="0"/>') }}
{{ define_style("heading 2", before=8, after=2, size=10.5, bold=true, keep=true, layout='<w:outlineLvl w:val="1"/>') }}
{{ define_style("heading 3", before=8, after=2, bold=true, keep=true, layout='<w:outlineLvl w:val="2"/>') }}
{{ define_style("caption", before=7, after=2, size=8.5, bold=true, keep=true) }}
{{ define_style("List Bullet", after=1) }}
{{ define_style("List Number", after=1) }}
{{ define_style("header", size=7.5, colour=muted) }}
{{ define_style("footer", size=7.5, colour=muted) }}
{{ define_style("Report Kicker", after=0, size=8, colour=muted) }}
{{ define_style("Report Answer", after=3, frame=panel, layout='<w:ind w:left="200"/>') }}
{{ define_style("Report Headline", "ReportAnswer", size=10.5, bold=true) }}
{{ define_style("Report Context", "ReportAnswer", after=6, size=8.5, colour=muted) }}
{{ define_style("Report Formula", before=2, after=6, frame=shading) }}
{{ define_style("Report Small", after=2, size=8) }}
{{ define_style("Report Small Bullet", "ListBullet", size=8) }}
{{ define_style("Report Note", before=2, after=5, size=7.5, colour=muted) }}
{{ define_style("Report Figure", after=2) }}
{{ define_style("Report Cell", after=0, size=8, layout='<w:ind w:firstLine="0"/>') }}
{{ define_style("Report Column Heading", "ReportCell", colour=muted, bold=true) }}
{{ define_style("Report Spacer", after=0, size=3) }}
{{ define_style("Strong", bold=true, type="character") }}
{{ define_style("Report Muted", colour=muted, type="character") }}
{% call define_style("Report Code", type="character") %}{{ shading | safe }}{% endcall %}
{% for status, colour in {"Ok": "1B6E4B", "Caution": "925A00", "Violated": "B3261E", "Not Assessed": muted}.items() %}
{{ define_style("Report " ~ status, colour=colour, type="character") }}
{% endfor %}
<w:style w:type="table" w:styleId="ReportTable" w:customStyle="1">
<w:name w:val="Report Table"/>
<w:tblPr>
<w:tblStyleRowBandSize w:val="1"/>
<w:tblCellMar><w:top w:w="30" w:type="dxa"/><w:left w:w="70" w:type="dxa"/><w:bottom w:w="30" w:type="dxa"/><w:right w:w="70" w:type="dxa"/></w:tblCellMar>
</w:tblPr>
<w:tblStylePr w:type="firstRow"><w:tcPr><w:tcBorders><w:bottom w:val="single" w:sz="6" w:space="0" w:color="9AA5B1"/></w:tcBorders></w:tcPr></w:tblStylePr>
<w:tblStylePr w:type="band2Horz"><w:tcPr><w:shd w:val="clear" w:color="auto" w:fill="F6F8F9"/></w:tcPr></w:tblStylePr>
</w:style>
</w:styles>
