# Small steps that are due together share a job: copies for queries, verifications, and the
# conversions of a delivery with very many files. Each of them also has a rule of its own.
use rule join_shards as batch with:
    output:
        data=temp(_study.path(_layout.BATCH)),
    log:
        _study.log("batches/{batch}"),
    wildcard_constraints:
        batch="[0-9a-f]+",
