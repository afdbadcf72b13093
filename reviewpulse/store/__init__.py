"""The Redis layout: one writer (`writer`, `refresher`) and one reader (`reader`). See docs/redis.md."""
