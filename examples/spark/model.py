"""What a day in hospital costs, by least squares."""

from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression


def run(spark):
    stays = spark.table("inpatient").dropna(subset=["DAYS", "PAY"])
    rows = VectorAssembler(inputCols=["DAYS"], outputCol="features").transform(stays)
    model = LinearRegression(labelCol="PAY").fit(rows)
    terms = [("DAYS", float(model.coefficients[0])), ("intercept", model.intercept)]
    return spark.createDataFrame(terms, "term string, estimate double")
