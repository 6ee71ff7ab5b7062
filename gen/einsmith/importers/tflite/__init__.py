"""Read .tflite files, through the schema that comes with LiteRT."""
