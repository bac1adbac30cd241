// Sends its argument with Nodemailer, which makes a new date, message ID and boundary each time.
const nodemailer = require("nodemailer");

nodemailer
  .createTransport({
    host: "smtp.example.com",
    port: 587,
    requireTLS: true,
    auth: { user: "agent@example.com", pass: process.env.SMTP_PASSWORD },
    // Its own limits are short for an emulated machine.
    dnsTimeout: 180_000,
    greetingTimeout: 180_000,
  })
  .sendMail({
    from: "agent@example.com",
    to: "ann@example.org",
    subject: "Invoice",
    text: process.argv[2],
    attachments: [{ filename: "invoice.pdf", content: Buffer.alloc(256, "%PDF") }],
  })
  .then((result) => console.log(result.response));
