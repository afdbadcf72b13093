"""Finds what a command started, and whether any of it is left."""

import time

import psutil


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def survivors(processes, seconds=0):
    """Those still running after up to `seconds`. A zombie only waits for init, and doesn't count."""
    deadline = time.monotonic() + seconds
    while (running := list(filter(_runs, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return running


def listening_hosts(processes):
    return {
        connection.laddr.ip
        for process in processes
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }


def _runs(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
