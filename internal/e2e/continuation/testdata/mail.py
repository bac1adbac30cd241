"""Sends its argument with smtplib, with a new date, message ID and boundary each time."""

import os
import smtplib
import ssl
import sys
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

message = EmailMessage()
message["From"], message["To"], message["Subject"] = "agent@example.com", "ann@example.org", "Invoice"
message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="example.com")
message.set_content(sys.argv[1])
message.add_attachment(bytes(range(256)), maintype="application", subtype="pdf", filename="invoice.pdf")

with smtplib.SMTP("smtp.example.com", 587) as server:
    server.starttls(context=ssl.create_default_context())
    server.login("agent@example.com", os.environ["SMTP_PASSWORD"])
    server.set_debuglevel(1)  # smtplib does not return the reply to a message
    server.send_message(message)
