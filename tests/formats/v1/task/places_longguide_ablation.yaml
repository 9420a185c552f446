group: places_longguide_ablation
task:
- places_longguide_none
- places_longguide_mg
- places_longguide_ocg
- places_longguide_mg_ocg
- places_longguide
