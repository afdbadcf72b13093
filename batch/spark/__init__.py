"""Jobs that run on Spark. Executors pass Arrow tables; the JVM schedules them and moves their bytes."""
