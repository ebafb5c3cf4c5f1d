import zlib


def test_the_reserve_takes_room_on_a_file_system_that_compresses(rig):
    reserve = rig.folder / "reserve"
    size = reserve.stat().st_size
    reserve.write_bytes(bytes(size))
    rig.restart()
    assert len(zlib.compress(reserve.read_bytes(), 1)) >= size > 0
