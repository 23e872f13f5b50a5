"""Each kernel's verifier takes the reading of headers, and each architecture finds the object."""
from harness import samples


def test_one_load_gets_the_class_of_each_object(guest):
    for seconds in 3, 10, 30:  # an emulated worker is slow to start
        guest.run(f"pgbpf -q --source timer -d {seconds} -F 500 -o objects.pgbpf -- vtables")
        rows = guest.json("pgbpf report objects.pgbpf -s object,offset --where symbol=weigh "
                          "--format json")["rows"]
        apples, pears = (samples(rows, object=name, offset=offset)
                         for name, offset in (("Apple", 16), ("Pear", 24)))
        if min(apples, pears) > 5:
            break
    assert min(apples, pears) > 5, rows
    assert apples + pears + samples(rows, object=None) == samples(rows), rows
