# read_sascsv(path) reads a CSV or Parquet file that sascsv wrote, as haven would read the SAS file.
# Columns get their types, labels and value labels, and .A to .Z become tagged missing values.
# It needs the package jsonlite, and for Parquet also arrow.
#
#   source("read_sascsv.R")
#   cohort <- read_sascsv("results/queries/cohort.csv")

read_sascsv <- local({
  sas_epoch <- as.numeric(as.Date("1960-01-01"))

  # R's own parser can be off in the last digit, and jsonlite's is not.
  as_numbers <- function(text) {
    distinct <- unique(text)
    values <- suppressWarnings(as.numeric(distinct))
    inexact <- which(is.finite(values) & grepl("[.e]", distinct))
    for (some in split(inexact, seq_along(inexact) %/% 1e6)) {
      values[some] <- jsonlite::fromJSON(paste0("[", paste(distinct[some], collapse = ","), "]"))
    }
    values[match(text, distinct)]
  }

  as_seconds <- function(text) {
    parts <- regmatches(text, regexec("^(-?)([0-9]+):([0-9]+):([0-9.]+)$", text))
    part <- function(n) vapply(parts, `[`, "", n)
    size <- 3600 * as.numeric(part(3)) + 60 * as.numeric(part(4)) + as.numeric(part(5))
    ifelse(part(2) == "-", -size, size)
  }

  # Takes numbers as SAS stores them, and returns days or seconds as R counts them.
  from_sas <- function(numbers, type) {
    numbers + switch(type, date = sas_epoch, datetime = 86400 * sas_epoch, 0)
  }

  from_text <- function(text, type) {
    if (type == "number") return(as_numbers(text))
    distinct <- unique(text)
    days <- as.numeric(as.Date(substr(distinct, 1, 10), "%Y-%m-%d"))
    values <- switch(type,
      date = days,
      datetime = 86400 * days + as_seconds(substring(distinct, 12)),
      time = as_seconds(distinct)
    )
    # A value that is no valid date or time was written as its stored number.
    values[is.na(values)] <- from_sas(as_numbers(distinct[is.na(values)]), type)
    values[match(text, distinct)]
  }

  # haven keeps the letter in one byte of the missing value.
  tagged_na <- function(letter) {
    bytes <- writeBin(NA_real_, raw(), endian = "little")
    bytes[5] <- charToRaw(tolower(letter))
    readBin(bytes, "double", endian = "little")
  }

  with_letters <- function(values, letters) {
    for (letter in setdiff(unique(letters), c(NA, ""))) {
      values[which(letters == letter)] <- tagged_na(letter)
    }
    values
  }

  described <- function(values, column) {
    labels <- unlist(column$value_labels)
    if (length(labels) && column$type %in% c("number", "text")) {
      codes <- names(labels)
      if (column$type == "number") {
        codes <- with_letters(as_numbers(codes), ifelse(grepl("^[.][A-Z_]$", codes), substring(codes, 2), ""))
      }
      attr(values, "labels") <- stats::setNames(codes, labels)
      class(values) <- c("haven_labelled", "vctrs_vctr", typeof(values))
    }
    values <- switch(column$type,
      date = structure(values, class = "Date"),
      datetime = structure(values, class = c("POSIXct", "POSIXt"), tzone = "UTC"),
      time = structure(values, class = c("hms", "difftime"), units = "secs"),
      values
    )
    if (nzchar(column$label)) attr(values, "label") <- column$label
    if (nzchar(column$format)) attr(values, "format.sas") <- sub("[.]$", "", column$format)
    values
  }

  # Returns the column, row and letter of each special missing value in a side file.
  read_side_file <- function(path, width) {
    bytes <- as.integer(readBin(path, "raw", file.size(path)))
    bytes <- bytes[-seq_len(match(10, bytes))]
    is_letter <- bytes < 216
    cell <- cumsum(ifelse(is_letter, bytes %% 8 + 1, 8 * 2^(bytes - 216)))[is_letter] - 1
    list(column = cell %% width + 1, row = cell %/% width + 1, letter = c("_", LETTERS)[bytes[is_letter] %/% 8 + 1])
  }

  # scan() turns a carriage return into a line feed. So it gets the byte 254, which UTF-8 never has.
  open_text <- function(path) {
    each_chunk <- function(action) {
      file <- gzfile(path, "rb")
      on.exit(close(file))
      found <- list()
      while (length(chunk <- readBin(file, "raw", 2^24))) found <- c(found, list(action(chunk)))
      unlist(found)
    }
    if (!length(each_chunk(function(chunk) grepRaw("\r", chunk, fixed = TRUE)))) return(gzfile(path, "rt"))
    bytes <- each_chunk(function(chunk) replace(chunk, chunk == as.raw(13), as.raw(254)))
    rawConnection(bytes)
  }

  with_returns <- function(text) {
    text <- gsub(rawToChar(as.raw(254)), "\r", text, fixed = TRUE, useBytes = TRUE)
    Encoding(text) <- "UTF-8"
    text
  }

  read_delimited <- function(path) {
    if (!file.exists(paste0(path, ".json"))) {
      stop(path, " has no record beside it. Keep each file together with its .json file.", call. = FALSE)
    }
    record <- jsonlite::read_json(paste0(path, ".json"))
    side_path <- paste0(path, ".missing")
    if (file.size(path) != record$bytes ||
      (!is.null(record$side_file) && !isTRUE(file.size(side_path) == record$side_file$bytes))) {
      stop(path, " or its .missing file was changed or removed after sascsv wrote it.", call. = FALSE)
    }
    width <- length(record$columns)
    connection <- open_text(path)
    on.exit(close(connection))
    cells <- scan(connection, rep(list(""), width),
      sep = if (record$format == "tsv") "\t" else ",", quote = "\"", na.strings = character(),
      quiet = TRUE, blank.lines.skip = FALSE, multi.line = FALSE, encoding = "UTF-8"
    )
    has_header <- is.null(record$options$part) || record$options$part[[1]] == 1
    side <- if (!is.null(record$side_file)) read_side_file(side_path, width)
    record$values <- lapply(seq_len(width), function(n) {
      text <- if (has_header) cells[[n]][-1] else cells[[n]]
      type <- record$columns[[n]]$type
      if (length(text) != record$rows) stop(path, " does not have the rows of its record.", call. = FALSE)
      if (type == "text") return(if (inherits(connection, "rawConnection")) with_returns(text) else text)
      letters <- character(length(text))
      is_special <- text %in% paste0(".", c("_", LETTERS))
      letters[is_special] <- substring(text[is_special], 2)
      letters[side$row[side$column == n]] <- side$letter[side$column == n]
      with_letters(from_text(text, type), letters)
    })
    record
  }

  read_parquet <- function(path) {
    files <- if (dir.exists(path)) sort(list.files(path, "[.]parquet$", full.names = TRUE)) else path
    tables <- lapply(files, arrow::read_parquet, as_data_frame = FALSE)
    if (is.null(tables[[1]]$metadata$sascsv)) stop(path, " was not written by sascsv.", call. = FALSE)
    record <- jsonlite::parse_json(tables[[1]]$metadata$sascsv)
    field <- function(name) unlist(lapply(tables, function(table) as.vector(unclass(as.vector(table[[name]])))))
    names <- vapply(record$columns, `[[`, "", "name")
    record$values <- lapply(record$columns, function(column) {
      values <- field(column$name)
      if (column$type == "text") return(replace(as.character(values), is.na(values), ""))
      if (tables[[1]][[column$name]]$type == arrow::float64()) values <- from_sas(values, column$type)
      companion <- setdiff(intersect(paste0(column$name, "__missing"), names(tables[[1]])), names)
      with_letters(as.numeric(values), if (length(companion)) field(companion))
    })
    record
  }

  function(path) {
    if (!file.exists(path)) stop("There is no file ", path, ".", call. = FALSE)
    record <- if (grepl("[.]parquet/?$", path, ignore.case = TRUE)) read_parquet(path) else read_delimited(path)
    columns <- Map(described, record$values, record$columns)
    structure(columns,
      names = vapply(record$columns, `[[`, "", "name"),
      row.names = .set_row_names(length(record$values[[1]])),
      class = c("tbl_df", "tbl", "data.frame"),
      label = if (nzchar(record$label)) record$label
    )
  }
})
