<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
{% set prefix = "application/vnd.openxmlformats-officedocument.spreadsheetml" %}
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="{{ prefix }}.sheet.main+xml"/>
<Override PartName="/xl/styles.xml" ContentType="{{ prefix }}.styles+xml"/>
{% for name in names %}
<Override PartName="/xl/worksheets/sheet{{ loop.index }}.xml" ContentType="{{ prefix }}.worksheet+xml"/>
{% endfor %}
</Types>
