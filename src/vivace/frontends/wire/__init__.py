"""Qwen Code's JSON messages, which headless output and dual output share."""
