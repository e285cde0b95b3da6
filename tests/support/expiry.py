"""A feed with a little history, and `expire` on it."""

KEEP = 'keep = { raw = "5d", history = "5d" }\n'
RULE = 'key = ["id"]\n' + KEEP
AT = "2026-01-20"  # So the horizon is on the 15th.


def expire(site, at=AT, **options):
    [done] = site.project.expire(at=at, **options)
    assert not done["error"], done
    return done


def history(site, rule=RULE, **options):
    site.feed(rule, **options)
    site.put("02.csv", "id,v\n1,outdated\n2,never-restated\n", on=2)
    site.put("03.csv", "id,v\n1,second\n3,second\n", on=3)
    site.put("19.csv", "id,v\n3,third\n", on=19)
    site.run()
