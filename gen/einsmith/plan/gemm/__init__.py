"""Pack-and-block GEMM: large products, convolutions, prepacked weights and quantised layers."""
