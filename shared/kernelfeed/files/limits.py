"""What a file may be. Each limit is far above any real file that we have seen."""

MAX_FILE_BYTES = 64 << 30
# Real catalogs shrink about sixteenfold. The ratio counts only once this much has come out.
MAX_EXPANSION, FREE_EXPANSION_BYTES = 500, 64 << 20
# In characters: a line, an element of an array, or a pretty-printed object.
MAX_JSON_DOCUMENT = 32 << 20
MAX_YAML_DOCUMENT = 8 << 20
MAX_DEPTH = 100
# What all the aliases of one YAML document may add to it, in characters.
MAX_ALIASED = 8 << 20
# A file with this many faults in a row is something else altogether.
MAX_FAULTS_IN_A_ROW = 1000

TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
