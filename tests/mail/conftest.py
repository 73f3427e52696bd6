from tests.mail.support import isolate_environment, start_smtp_server

__all__ = ["isolate_environment", "start_smtp_server"]
