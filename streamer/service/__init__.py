"""Everything that knows Kafka: consuming, offsets, publishing, metrics and settings."""
