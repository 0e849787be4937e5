"""Files as streams of SAS values. `registry` lists the formats, and each has a folder."""
