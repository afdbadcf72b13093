"""The file to give spark-submit: `spark-submit --master URL batch/submit.py prepare DATA --out DIR`."""

from reviewpulse.cli import main

if __name__ == "__main__":
    main()
