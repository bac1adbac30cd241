output "template_id" {
  description = "The template."
  value       = cairn_template.this.id
}
