from pathlib import Path

from abm_sandwich.bank.shards import Folder


def test_a_shard_is_read_into_memory_so_that_its_file_can_be_replaced():
    store = Folder(Path(__file__).parent / "banks_of_format_1" / "counts")
    records = store.read(store.read_manifest(), 0)
    assert len(records)
    assert records.base.flags.owndata
