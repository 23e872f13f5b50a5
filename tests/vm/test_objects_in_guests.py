"""Each kernel's verifier takes the reading of headers, and each architecture finds the object."""
from harness import samples


def test_one_load_gets_the_class_of_each_object(guest):
    for seconds in 1, 4, 16:  # an emulated worker is slow to start
        rows = guest.json(f"pgbpf --source timer -d {seconds} -F 500 -s object,offset "
                          "--where symbol=weigh --format json -- vtables | tail -n +2")["rows"]
        apples, pears = (samples(rows, object=name, offset=offset)
                         for name, offset in (("Apple", 16), ("Pear", 24)))
        if min(apples, pears) > 5:
            break
    assert min(apples, pears) > 5, rows
    assert apples + pears + samples(rows, object=None) == samples(rows), rows
