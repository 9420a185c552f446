include: wrap.yml
task: longguide_wrap_plus
longguide_method: plus
