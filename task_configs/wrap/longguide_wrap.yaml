include: wrap.yml
task: longguide_wrap
longguide_method: paper
