"""Makes calls with ordinary Python clients, and prints a line for each.

Starting Python is slow under emulation, so this is the template's workload: it
imports everything once, and takes a client's name and its arguments as a line
on port 8080.
"""

import socketserver

import requests
import stripe

session = requests.Session()


def with_requests(amount: str) -> str:
    answer = session.post("https://api.stripe.com/v1/charges", data={"amount": amount}, timeout=600)
    if not answer.ok:
        return f"{answer.status_code} {answer.json()['error']['code']}"
    return answer.json()["id"]


def with_stripe(amount: str) -> str:
    try:
        return stripe.StripeClient("cairn-placeholder", max_network_retries=2).v1.charges.create({"amount": int(amount)}).id
    except stripe.StripeError as error:
        if error.http_status is None:
            raise
        return f"{error.http_status} {error.json_body['error']['code']}"


class Call(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        words = self.rfile.readline().decode().split()
        for amount in words[1:]:
            try:
                line = {"requests": with_requests, "stripe": with_stripe}[words[0]](amount)
            except (requests.exceptions.SSLError, stripe.APIConnectionError) as error:
                line = repr(error)
            except requests.ConnectionError:
                line = "reset"
            self.wfile.write(line.encode() + b"\n")


if __name__ == "__main__":
    _ = stripe.StripeClient("warm").v1.charges, stripe.Charge
    socketserver.TCPServer(("127.0.0.1", 8080), Call).serve_forever()
