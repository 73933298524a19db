"""Errors that are a request's own fault."""

from lorimer.records import Json


class Refused(Exception):
    """The request gets an error reply, which SDKs are told not to retry."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message

    @property
    def reply(self) -> Json:
        """In a shape that both OpenAI's and Anthropic's SDKs read."""
        error = {"type": "invalid_request_error", "message": self.message}
        return {"status": self.status, "body": {"type": "error", "error": error}}
