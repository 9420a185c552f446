include: wrap.yml
task: longguide_wrap_none
longguide_method: none
