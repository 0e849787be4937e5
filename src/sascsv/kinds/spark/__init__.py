"""The `spark` kind. Only `driver` and what it imports need pyspark, in a process of their own."""
