<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<workbook xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">
<bookViews><workbookView/></bookViews>
<sheets>
{% for name in names %}
<sheet name="{{ name }}" sheetId="{{ loop.index }}" r:id="rId{{ loop.index }}"/>
{% endfor %}
</sheets>
<definedNames>
{% for name in names %}
<definedName name="_xlnm.Print_Titles" localSheetId="{{ loop.index0 }}">'{{ name }}'!$1:$1</definedName>
{% endfor %}
</definedNames>
</workbook>
