<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% macro define_format(number_format, alignment='horizontal="right"', is_header=false) %}
<xf numFmtId="{{ number_format }}" fontId="{{ is_header | int }}" fillId="{{ 2 * is_header }}" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1" applyFill="1" applyAlignment="1"><alignment vertical="top" {{ alignment | safe }}/></xf>
{%- endmacro %}
<styleSheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">
<numFmts count="5">
<numFmt numFmtId="164" formatCode="#,##0.0000"/>
<numFmt numFmtId="165" formatCode="0.000E+00"/>
<numFmt numFmtId="166" formatCode="yyyy\-mm\-dd"/>
<numFmt numFmtId="167" formatCode="yyyy\-mm\-dd\ hh:mm:ss"/>
<numFmt numFmtId="168" formatCode="&quot;TRUE&quot;;&quot;TRUE&quot;;&quot;FALSE&quot;"/>
</numFmts>
<fonts count="2">
<font><sz val="10"/><name val="Arial"/><family val="2"/></font>
<font><b/><sz val="10"/><color rgb="FF{{ settings.accent[1:] | upper }}"/><name val="Arial"/><family val="2"/></font>
</fonts>
<fills count="3">
<fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill>
<fill><patternFill patternType="solid"><fgColor rgb="FFE8EDF1"/></patternFill></fill>
</fills>
<borders count="1"><border/></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
{# In the order of _Style in reportgen/report/office/xlsx.py. #}
<cellXfs count="11">
<xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
{{ define_format(0) }}
{{ define_format(49, 'horizontal="left" indent="1" wrapText="1"') }}
{{ define_format(49, 'horizontal="left" indent="1" wrapText="1"', is_header=true) }}
{{ define_format(49, is_header=true) }}
{% for number_format in (164, 4, 165, 166, 167, 168) %}
{{ define_format(number_format) }}
{% endfor %}
</cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>
