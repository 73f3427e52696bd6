<w:abstractNum {{ namespaces }} w:abstractNumId="{{ id }}">
<w:multiLevelType w:val="singleLevel"/>
<w:lvl w:ilvl="0">
<w:start w:val="1"/>
<w:numFmt w:val="{{ "decimal" if "%" in label else "bullet" }}"/>
<w:lvlText w:val="{{ label }}"/>
<w:lvlJc w:val="left"/>
<w:pPr><w:ind w:left="340" w:hanging="340"/></w:pPr>
</w:lvl>
</w:abstractNum>
